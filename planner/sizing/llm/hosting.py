"""What a model server or a trainer needs of its host: a place for the weights, memory, and time to load."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from posixpath import normpath
from typing import Literal

from planner.sizing.llm.model import FindModel, Model, is_path, model_of
from planner.sizing.llm.programs import Program, json_in
from planner.sizing.llm.room import HostRoom, Mount, Probe
from planner.sizing.llm.serving.vllm_releases import NEWEST, VllmRelease, vllm_release
from planner.sizing.llm.serving.weights import checkpoint_bytes
from planner.sizing.llm.training.host import host_use
from planner.sizing.quantities import GIB

# Judgements, none of them measured. Safetensors files are mapped, so loading them takes no more than page cache.
FRONT_BYTES = 3 * GIB  # the API server and the scheduler
WORKER_BYTES = 4 * GIB  # a GPU's process: PyTorch, CUDA's libraries, the compiler and the tensor that it is loading
SHARD_BYTES = 5 * 10**9  # of a checkpoint's file, by transformers' default; some loaders read one whole
DISK_SHARE, DISK_BYTES = 1.1, 2 * GIB  # for files that the server does not load, and for what it compiles
SLOW_START_SECONDS = 600  # to import, compile and capture CUDA graphs
SLOW_DISK = 125 * 10**6  # bytes a second, of a gp3 volume at its baseline
UNKNOWN_START_SECONDS = 3600
LMCACHE_DEFAULT_GIB = 5  # its max_local_cpu_size

WEIGHTS_FOLDER = "/weights"
PROBE_SECONDS = 10
_PORTS = {"vLLM": 8000, "SGLang": 30000}
_HUB_FOLDERS = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME")
_GATED = ("meta-llama/", "google/gemma-2", "google/gemma-3", "google/gemma-7b")
_MAY_BE_GATED = ("mistralai/", "google/", "nvidia/")


def download_folder(program: Program) -> str | None:
    """Empty where it is the default under the home folder, and None where it is not known."""
    stated = [program.text("download-dir"), *(program.environment.get(name, "") for name in _HUB_FOLDERS)]
    return next((each and normpath(each) for each in stated if each != ""), "")


def downloads(program: Program) -> bool:
    is_offline = (program.environment.get("HF_HUB_OFFLINE") or "").lower() in ("1", "true", "yes", "on")
    return not (is_offline or is_path(program.text("model") or "") or program.text("load-format") == "dummy")


def host_caches(program: Program, workers: int, weights: int) -> dict[str, int]:
    """The bytes of host memory that it takes whole as it starts, by the setting that asks for them."""

    def size(text: str | None, unit: int = GIB) -> int:
        try:
            return max(0, int(float(text or 0) * unit))
        except (ValueError, OverflowError):
            return 0

    environment, connector = program.environment, json_in(program.text("kv-transfer-config") or "")
    extra = connector.get("kv_connector_extra_config")
    has_lmcache = "LMCache" in str(connector) and not {"LMCACHE_CONFIG_FILE"} & environment.keys()
    has_lmcache = has_lmcache and "MPConnector" not in str(connector)  # whose cache is another process's
    has_lmcache = has_lmcache and (environment.get("LMCACHE_LOCAL_CPU", "true") or "").lower() in ("true", "1")
    caches = {
        "LMCACHE_MAX_LOCAL_CPU_SIZE": (
            workers * size(environment.get("LMCACHE_MAX_LOCAL_CPU_SIZE", str(LMCACHE_DEFAULT_GIB))) * has_lmcache
        ),
        "cpu_bytes_to_use": size(str(extra.get("cpu_bytes_to_use")), 1) if isinstance(extra, dict) else 0,
        "--kv-offloading-size": size(program.text("kv-offloading-size")),
        "--cpu-offload-gb": min(workers * size(program.text("cpu-offload-gb")), weights or 2**63),
        "--hicache-size": workers * size(program.text("hicache-size"), 10**9),
    }
    if "enable-hierarchical-cache" not in program.options:
        del caches["--hicache-size"]
    return {name: value for name, value in caches.items() if value}


def process_bytes(workers: int) -> int:
    return FRONT_BYTES + workers * WORKER_BYTES


def loading_bytes(program: Program, workers: int, weights: int) -> int:
    """The memory that its processes are likely to need, beside `host_caches`."""
    reads_whole = (
        program.text("load-format") in ("pt", "npcache") or program.text("safetensors-load-strategy") == "eager"
    )
    group, offloaded = program.count("offload-group-size"), program.count("offload-num-in-group") or 1
    kept = weights * offloaded // group if group and "offload-group-size" in program.options else 0
    return process_bytes(workers) + workers * SHARD_BYTES * reads_whole + kept


def disk_bytes(weights: int, saved: int = 0) -> int:
    return ceil((weights * DISK_SHARE + saved + DISK_BYTES) / GIB) * GIB


def start_seconds(weights: int) -> int:
    """Enough to write the weights to a slow disk, and to read them back. In whole minutes."""
    return ceil((SLOW_START_SECONDS + 2 * weights / SLOW_DISK) / 60) * 60 if weights else UNKNOWN_START_SECONDS


@dataclass(frozen=True, slots=True)
class Hosting:
    """What a plan gives the server or the trainer that its command starts."""

    program: Program
    model: Model | None
    claim: str | None  # that holds the weights, or is to

    @property
    def release(self) -> VllmRelease:
        return vllm_release(self.program.release if self.program.name == "vLLM" and self.program.release else NEWEST)

    @property
    def weights(self) -> int:
        """0 where the model is not known."""
        return checkpoint_bytes(self.model.architecture) if self.model else 0

    @property
    def port(self) -> int | None:
        """None where plain HTTP from another pod may not reach it."""
        program = self.program
        is_hidden = program.text("host") not in ("", "0.0.0.0", "::") or program.options.keys() & {
            "ssl-certfile",
            "uds",
        }
        port = program.count("port") if "port" in program.options else _PORTS[program.name]
        return port if port and port < 2**16 and not is_hidden else None

    @property
    def folder(self) -> str:
        """Where its volume is mounted. Empty where it needs none, or the command does not say where."""
        if downloads(self.program):
            stated = download_folder(self.program)
            return WEIGHTS_FOLDER if stated == "" else stated if stated and stated.startswith("/") else ""
        name = self.program.text("model") or ""
        return normpath(name) if self.claim and name.startswith("/") else WEIGHTS_FOLDER * bool(self.claim)

    @property
    def disk(self) -> int:
        """Of the node's, to ask for."""
        return 0 if self.claim else self.stored

    @property
    def stored(self) -> int:
        """What it downloads and saves. How a trainer's ranks are split changes the sum little."""
        job, own = self.program.trainer, self.weights if downloads(self.program) else 0
        saved = 0
        if job and job.training and self.model:
            saved = host_use(self.model.architecture, job.on(self.program.per_node or 1), 1).disk(job.checkpoints)
        return disk_bytes(own, saved) if own or saved else 0

    @property
    def start_seconds(self) -> int:
        return start_seconds(self.weights)

    @property
    def token(self) -> Literal["needed", "optional", "none"]:
        name = self.program.text("model") or ""
        if not downloads(self.program):
            return "none"
        if name.startswith(_GATED):
            return "needed"
        is_open = self.model and self.model.origin in ("bundled", "tune") and not name.startswith(_MAY_BE_GATED)
        return "none" if is_open else "optional"

    def pods_of_one(self, gpus: int) -> int:
        """That one server spans, with so many GPUs in each."""
        return max(self.program.nodes or 1, -(-(self.program.processes or 1) // max(1, gpus)))

    def as_written(self, program: Program, is_joined: bool) -> Program:
        """As the manifest starts it."""
        home = {"HF_HOME": WEIGHTS_FOLDER} if self.folder == WEIGHTS_FOLDER else {}
        return replace(program, is_joined=is_joined, environment={**home, **program.environment})

    def room(self, memory: int | None, disk: int) -> HostRoom:
        """As the manifest has it."""
        mounts = (Mount(self.folder, self.claim or "weights", "claim" if self.claim else "disk"),) * bool(self.folder)
        return HostRoom(memory, None, disk, mounts, Probe("start-up", self.start_seconds))


def hosting_of(programs: Sequence[Program], find: FindModel, claim: str | None = None) -> Hosting | None:
    """For a server of their own, or for TRL's own scripts. Another trainer's image is taken to be set up for it."""
    own = [
        each
        for each in programs
        if (each.is_server and not each.is_wrapped)
        or (each.trainer and (claim or (each.trainer.is_trl and each.trainer.model)))
    ]
    return Hosting(own[-1], model_of(own[-1], find), claim) if own else None
