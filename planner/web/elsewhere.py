"""Points text that was pasted into the wrong page to the page that reads it."""

import re
from dataclasses import dataclass

from planner.formats.cluster_config.reader import looks_like_cluster_config
from planner.formats.kubectl.nodes import looks_like_node_list
from planner.formats.sbatch.script import looks_like_sbatch
from planner.formats.scontrol.records import looks_like_scontrol
from planner.formats.usage_text import looks_like_usage
from planner.web.forms import line_ends_of

HEAD = 16_384  # characters that the guess goes by
MAX_HANDED_OVER = 500_000  # characters; longer text gets a link, since its button would double the page
_BLOCKS = re.compile(r'"(CapacityBlockStatuses|CapacityReservations|CapacityBlockId|CapacityReservationId)"\s*:')
_MODEL = re.compile(r'"(model_type|num_hidden_layers)"\s*:')
_TRAINER = re.compile(r'^(base_model|model_name_or_path|distributed_type):|"zero_optimization"', re.MULTILINE)
_MANIFEST = re.compile(r"""\bapiVersion["']?[ \t]*:""")
_PRICES = re.compile(r'\ufeff?"?instance[ _]?type"?[,;\t].*price', re.IGNORECASE)


@dataclass(frozen=True)
class OtherPage:
    what: str
    title: str
    route: str
    field: str = ""  # that takes the text; empty where a POST would store it
    tab: str = ""


CHECK = OtherPage("a manifest or a job script", "Check", "check", "text")
CONFIG = OtherPage("a ParallelCluster config", "Slurm nodes", "slurm-nodes", "text", "config")
BLOCKS = OtherPage("EC2's records of capacity blocks", "Slurm nodes", "slurm-nodes", "statuses", "blocks")
INVENTORY = OtherPage("a node list", "Node inventory", "inventory", "text")
MODEL = OtherPage("a model's config.json", "Model", "model", "llm_config")
TRAINER = OtherPage("a trainer's config", "Model", "model", "train_config")
NEW_CLUSTER = OtherPage("a Slurm cluster's nodes", "Save a cluster", "new-cluster")
USAGE = OtherPage("a record of what jobs used", "Usage", "usage", "text")
PRICES = OtherPage("a price list", "Import prices", "import-prices")


@dataclass(frozen=True)
class Pointer:
    page: OtherPage
    text: str  # empty where there is only a link

    @property
    def line_ends(self) -> str:
        return line_ends_of(self.text)


def pointer(text: object, *own: OtherPage) -> Pointer | None:
    """For text that a page could make nothing of. `own` is what that page reads."""
    if not isinstance(text, str) or (page := _page_for(text[:HEAD].replace("\0", ""))) is None or page in own:
        return None
    return Pointer(page, text if page.field and len(text) <= MAX_HANDED_OVER else "")


def _page_for(head: str) -> OtherPage | None:
    signs = (
        (USAGE, looks_like_usage),
        (INVENTORY, looks_like_node_list),
        (CHECK, _MANIFEST.search),
        (CHECK, looks_like_sbatch),
        (CHECK, re.compile(r"\s*JobId=").match),
        (NEW_CLUSTER, looks_like_scontrol),
        (CONFIG, looks_like_cluster_config),
        (BLOCKS, _BLOCKS.search),
        (MODEL, _MODEL.search),
        (TRAINER, _TRAINER.search),
        (PRICES, _PRICES.match),
    )
    return next((page for page, is_its in signs if is_its(head)), None)
