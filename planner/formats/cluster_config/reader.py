"""A ParallelCluster 3 config, or one queue or compute resource of it. Other sections meet only the schema."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from planner.formats.cluster_config.queues import (
    MAX_RESOURCES,
    QUEUE_KEYS,
    QUEUE_ONLY_KEYS,
    ReadQueue,
    merged,
    read_queue,
)
from planner.formats.cluster_config.schema import refusals
from planner.formats.cluster_config.values import ConfigReading, Section
from planner.formats.placeholders import mask
from planner.formats.text import clean
from planner.formats.yaml_text import Map, limit_length, load_documents
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, info
from planner.sizing.slurm.parallelcluster.config import SCALING_STRATEGIES, ClusterConfig, ReadConfig, ScalingStrategy

MAX_CUSTOM_LINES = 500  # cluster-wide
MAX_POOLS = 20  # of login nodes; ParallelCluster allows 10
_ONLY_SCHEDULING = info(
    "config_partial",
    "Only the Scheduling section was given, and only it was checked.",
    "A whole config also needs Image and HeadNode.",
)
_CONFIG_KEY = re.compile(
    r"""(?:^[ \t\ufeff-]{0,40}|[{,] ?)["']?(?:Scheduling|SlurmQueues|ComputeResources|HeadNode)["']?[ \t]{0,8}:""", re.M
)
_VERSION_2 = re.compile(r"^\[cluster [^\]\n]{1,80}\]", re.M)
_MANIFEST_KEY = re.compile(r"^\ufeff?(?:apiVersion:|#SBATCH|#!)", re.M)
_SCHEDULING_KEYS = ("Scheduler", "ScalingStrategy", "SlurmSettings", "SlurmQueues")
_SETTINGS_KEYS = (
    *("EnableMemoryBasedScheduling", "CustomSlurmSettings", "CustomSlurmSettingsIncludeFile", "ScaledownIdletime"),
    *("Dns", "QueueUpdateStrategy", "Database", "MungeKeySecretArn", "ExternalSlurmdbd"),
)
_RESOURCE_MARKS = ("InstanceType", "Instances", "CapacityReservationTarget")


def looks_like_cluster_config(text: str) -> bool:
    """A cheap guess. A manifest or a script that only embeds a config is not one."""
    text = text.replace("\r", "\n")
    return bool(_CONFIG_KEY.search(text) or _VERSION_2.search(text)) and not _MANIFEST_KEY.search(text)


def read_config(text: str, variables: Mapping[str, str] | None = None) -> ReadConfig:
    """YAML or JSON: a whole config, its Scheduling section, queues, or compute resources."""
    limit_length(text, "Check that this is a cluster's config.")
    document, reading = _only_document(clean(text)), ConfigReading(variables or {})
    first = document[0] if isinstance(document, list) and document else document
    keys = set(first) if isinstance(first, Mapping) else set()
    if isinstance(document, list) and len(document) > 1:
        document = {"SlurmQueues" if "ComputeResources" in keys else "ComputeResources": document}
        keys = set(document)
    else:
        document = first
    if "Scheduling" in keys:
        return _whole(Section(document, "", "text", reading))
    if "SlurmQueues" in keys:
        return _scheduling(Section(document, "", "text", reading))
    if "ComputeResources" in keys:
        return _result(ClusterConfig(()), [], [_queue(Section(document, "The queue", "text", reading))], reading)
    if keys.intersection(_RESOURCE_MARKS):
        return _lone_resource(document, {}, "text", reading)
    raise BadInput(
        "Found no Scheduling section, queue or compute resource. Paste a ParallelCluster config, or a part of one "
        "with ComputeResources, Instances or InstanceType.",
        "text",
    )


def read_compute_resource(resource: Mapping[str, Any], queue: Mapping[str, Any] | str | None = None) -> ReadConfig:
    """One compute resource. Its queue's keys may stand in it, or in `queue`."""
    queue = {"Name": queue} if isinstance(queue, str) else queue or {}
    try:
        return _lone_resource(resource, queue, "compute_resource", ConfigReading())
    except RecursionError:
        message = "The compute resource is nested too deeply. Flatten it."
        raise BadInput(message, "compute_resource", "too_deep") from None


def _only_document(text: str) -> Any:
    if _VERSION_2.search(text):
        message = "This is a ParallelCluster 2 config. Convert it with pcluster3-config-converter first."
        raise BadInput(message, "text")
    documents = load_documents(mask(text), remedy="Send a part of the config.")
    if len(documents) > 1:
        raise BadInput(f"The text holds {len(documents)} YAML documents. Check one config at a time.", "text")
    return documents[0] if documents else None


def _whole(top: Section) -> ReadConfig:
    region_key = "Region" if "Region" in top.data else next((k for k in top.data if k.lower() == "region"), "Region")
    region = top.text(region_key, needed=False)
    if region != region.lower():
        top.note_spelling(region_key, region, region := region.lower())
    system = top.section("Image").text("Os", needed=False)
    head_node = top.section("HeadNode")
    head_node_type, head_node_line = head_node.text("InstanceType", needed=False), head_node.line("InstanceType")
    others = tuple(each for each in ((head_node_type, head_node_line), *_login_types(top)) if each[0])
    read = _scheduling(top.section("Scheduling"))
    lines = {**read.config.lines, **top.lines()}
    if head_node_line:
        lines["HeadNode"] = head_node_line
    config = replace(read.config, whole=True, region=region, os=system, head_node_type=head_node_type, lines=lines)
    config = replace(config, other_types=others)
    notes = [_ONLY_SCHEDULING] if top.data.keys() == {"Scheduling"} else []
    return replace(read, config=config, of_schema=(*refusals(top.data, top.reading.variables), *notes))


def _login_types(top: Section) -> list[tuple[str, int | None]]:
    """A misshapen section keeps no job from being sized. The schema tells of it."""
    aside = Section(top.data, "", top.field, ConfigReading(top.reading.variables))
    try:
        pools = aside.section("LoginNodes").sections("Pools", MAX_POOLS)
        return [(pool.text("InstanceType"), pool.line("InstanceType")) for pool in pools]
    except BadInput:
        return []


def _scheduling(section: Section) -> ReadConfig:
    reading = section.reading
    if section.text("Scheduler", needed=False).lower() not in ("", "slurm"):
        raise section.refusal("Scheduler", "must be slurm: only Slurm clusters have node settings")
    settings = section.expect(_SCHEDULING_KEYS).section("SlurmSettings").expect(_SETTINGS_KEYS)
    custom = [line.slurm_settings(needed=False) for line in settings.sections("CustomSlurmSettings", MAX_CUSTOM_LINES)]
    config = ClusterConfig(
        (),
        memory_scheduling=bool(schedules_memory := settings.flag("EnableMemoryBasedScheduling")),
        states_memory_scheduling=schedules_memory is not None,
        scaling_strategy=_scaling_strategy(section),
        settings=tuple(line for line in custom if line),
        include_file=bool(settings.value("CustomSlurmSettingsIncludeFile")),
        lines=settings.lines() | section.lines(),
    )
    sections = section.sections("SlurmQueues", MAX_RESOURCES)
    if not sections:
        raise section.refusal("SlurmQueues", "is missing or empty. Add a queue, and check its indentation")
    findings, queues = list(reading.findings), []
    for one in sections:
        queues.append(_queue(one))
        if sum(len(read.queue.resources) for read in queues) > MAX_RESOURCES:
            raise TooLarge(f"A config is limited to {MAX_RESOURCES} compute resources. Send fewer.", "text")
    return _result(config, findings, queues, reading)


def _scaling_strategy(section: Section) -> ScalingStrategy:
    return cast(ScalingStrategy, section.choice("ScalingStrategy", SCALING_STRATEGIES) or SCALING_STRATEGIES[0])


def _queue(section: Section) -> ReadQueue:
    mark = len(section.reading.findings)
    resources = section.expect(QUEUE_KEYS).sections("ComputeResources", MAX_RESOURCES)
    if not resources:
        cause = "is missing or empty. Add a compute resource, and check its indentation"
        raise section.refusal("ComputeResources", cause)
    return read_queue(section, resources, section.reading.findings[mark:])


def _lone_resource(
    resource: Mapping[str, Any], queue: Mapping[str, Any], field: str, reading: ConfigReading
) -> ReadConfig:
    own = Section(resource, "compute_resource" if field != "text" else "The compute resource", field, reading)
    Section(queue, "queue", "queue", reading).expect((*QUEUE_KEYS, "ScalingStrategy"))
    moved = [key for key in (*QUEUE_ONLY_KEYS, "Networking", "ScalingStrategy") if key in resource or key in queue]
    data: dict[str, Any] = {}
    if isinstance(resource, Map):
        data = Map(resource.line)
        data.places.update({key: resource.places[key] for key in moved})
    data.update({**queue, **{key: merged(queue, resource, key) for key in moved}})
    section = Section(data, "", "queue" if queue.keys() - {"Name"} else field, reading)
    config = ClusterConfig((), scaling_strategy=_scaling_strategy(section))
    return _result(config, list(reading.findings), [read_queue(section, [own], alone=True)], reading)


def _result(
    config: ClusterConfig, findings: Sequence[Finding], queues: list[ReadQueue], reading: ConfigReading
) -> ReadConfig:
    return ReadConfig(
        replace(config, queues=tuple(read.queue for read in queues)),
        tuple(findings),
        tuple(own for read in queues for own in read.findings),
        tuple(reading.placeholders),
    )
