"""What ParallelCluster's schema refuses in a whole config, the sections that sizing passes over included.

schema.json lists the keys, types and allowed values of aws-parallelcluster 3.16.1 (Apache-2.0).
`python -m tests.oracles.pcluster` writes it from that package.
"""

import difflib
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from planner.formats.cluster_config.values import FLAGS
from planner.formats.placeholders import fill, unmask
from planner.formats.yaml_text import Map, is_plainly_text, line_of
from planner.sizing.findings import Finding, error
from planner.sizing.wording import listed, quoted

FILE = Path(__file__).with_name("schema.json")
MAX_REFUSALS = 100  # that one answer lists
MAX_MATCHED = 300  # characters of a value that are held to a pattern; one pattern takes cubic time
_RELEASE = "ParallelCluster 3.16"
_ID = re.compile(r"\^\(?([a-z]+-)\[0-9a-[zf]\]")
_FORMS = {  # by a piece of the pattern
    ":role": "the ARN of a role",
    ":policy": "the ARN of a policy",
    "instance-profile": "the ARN of an instance profile",
    ":secret": "the ARN of a secret",
    "^pl-": "a CIDR block such as 10.0.0.0/16, or a prefix list's id",
    "^[1-7]:": "a weekday and a time, such as '1:04:30'",
    "2[0-3]):": "a time, such as '04:30'",
    "\\/?": "a path such as /shared, with no part that starts with a dot",
    "4096": "a path on one line",
}
_SPELLINGS = {spelling for word in FLAGS for spelling in (word, word.upper(), word.title())}
Conflict = tuple[str, str]  # the end of a sentence about the section, and the fix
_STORAGE_TYPES = ("Ebs", "Efs", "FsxLustre", "FsxOpenZfs", "FsxOntap", "FileCache")
_AT_MOST_ONE = (
    ("SecurityGroups", "AdditionalSecurityGroups"),
    ("InstanceRole", "InstanceProfile", "AdditionalIamPolicies"),
    ("InstanceRole", "S3Access"),
    ("InstanceProfile", "S3Access"),
    ("CapacityReservationId", "CapacityReservationResourceGroupArn"),
)
_BESIDE_AN_EFS_ID = ("FileSystemId", "EncryptionInTransit", "IamAuthorization", "AccessPointId")
_FROM_A_BACKUP = (
    *("DeploymentType", "PerUnitStorageThroughput", "StorageCapacity", "ImportPath", "ExportPath"),
    *("ImportedFileChunkSize", "KmsKeyId"),
)
_TAGGED = ("Cluster", "SlurmQueue", "SlurmComputeResource")
_RESERVED_TAG, _ALLOWED_TAG = "parallelcluster:", "parallelcluster:custom_resource"


@cache
def _sections() -> dict[str, dict[str, dict[str, Any]]]:
    return dict(json.loads(FILE.read_text()))


@dataclass(frozen=True)
class _Place:
    path: str
    line: int | None
    variables: Mapping[str, str]

    def at(self, holder: object, key: str) -> "_Place":
        return replace(self, path=f"{self.path}.{key}".lstrip("."), line=line_of(holder, key) or self.line)

    def refusal(self, code: str, cause: str, fix: str) -> Finding:
        return error(code, f"{self.path or 'The config'} {cause}.", fix, line=self.line)


def refusals(document: Mapping[str, Any], variables: Mapping[str, str]) -> tuple[Finding, ...]:
    """A Scheduling section that stands alone need not have the others beside it."""
    place = _Place("", line_of(document), variables)
    if document.keys() == {"Scheduling"}:
        found = _value(document["Scheduling"], _sections()["Cluster"]["Scheduling"], place.at(document, "Scheduling"))
    else:
        found = _section(document, "Cluster", place)
    return tuple(islice(found, MAX_REFUSALS))


def _section(data: Mapping[str, Any], name: str, place: _Place) -> Iterator[Finding]:
    fields = _sections()[name]
    for key in data.repeated if isinstance(data, Map) else ():
        yield place.at(data, key[:64]).refusal("config_key_repeated", "is written twice", "Keep one.")
    for key, value in data.items():
        if key in fields:
            text = isinstance(value, str) and fields[key]["type"] == "text"
            if text and isinstance(data, Map) and not is_plainly_text(data.places[key]):
                cause = f"must be text, but YAML reads {quoted(value)} as a date or a number"
                yield place.at(data, key).refusal("config_value_invalid", cause, "Put it in quotes.")
            else:
                yield from _value(value, fields[key], place.at(data, key))
        elif not fill(key[:MAX_MATCHED], {}).missing:
            by_letters = {each.lower(): each for each in fields}
            near = difflib.get_close_matches(key[:64].lower(), by_letters, 1)
            fix = f"Did you mean {by_letters[near[0]]}?" if near else "Remove it."
            message = f"{_RELEASE} has no key {quoted(key)} in {place.path or 'a config'}."
            yield error("config_key_unknown", message, fix, line=line_of(data, key) or place.line)
    if missing := [key for key, field in fields.items() if field.get("required") and key not in data]:
        fix = "Add it." if len(missing) == 1 else "Add them."
        yield place.refusal("config_key_missing", f"has no {listed(missing, 'or')}, which {_RELEASE} requires", fix)
    for cause, fix in _conflicts(name, data):
        yield place.refusal("config_keys_conflict", cause, fix)


def _value(value: Any, field: Mapping[str, Any], place: _Place) -> Iterator[Finding]:
    if isinstance(value, str) and (filled := fill(value[:MAX_MATCHED], place.variables)).names:
        if filled.missing:
            return
        value = filled.text
    kind = field["type"]
    if value is None:
        yield place.refusal("config_value_null", "has no value", "Give it a value, or remove it.")
    elif needed := _not_of(kind, value) or _not_allowed(value, field):
        found = "" if isinstance(value, list | dict) else f", not {quoted(value)}"
        fix = "Put it in quotes." if needed == "text" and found else f"{_RELEASE} refuses it. Correct it."
        yield place.refusal("config_value_invalid", f"must be {needed}{found}", fix)
    elif kind == "list":
        for item in value:
            yield from _value(item, field["of"], replace(place, line=line_of(item) or place.line))
    elif kind == "action" and "Sequence" in value and "Script" not in value:
        steps = {"type": "list", "of": {**field, "type": "section"}}
        yield from _value(value["Sequence"], steps, place.at(value, "Sequence"))
    elif kind in ("section", "action"):
        yield from _section(value, field["name"], place)


def _number(value: Any, kind: str) -> float | None:
    """As marshmallow reads one: from text too, and a whole number by dropping any fraction."""
    try:
        number = (int if kind == "whole" else float)(value)
        return None if isinstance(value, bool) or not math.isfinite(number) else float(number)
    except (TypeError, ValueError, OverflowError):
        return None


def _not_of(kind: str, value: object) -> str | None:
    """What the value should be, if it is of another type."""
    match kind:
        case "text":
            return None if isinstance(value, str) else "text"
        case "whole" | "number":
            return None if _number(value, kind) is not None else "a whole number" if kind == "whole" else "a number"
        case "flag":
            return None if value in (0, 1, *_SPELLINGS) else "true or false"
        case "list":
            return None if isinstance(value, list) else 'a list, each entry starting with "- "'
    return None if kind == "any" or isinstance(value, Mapping) else "a mapping of keys and values"


def _not_allowed(value: Any, field: Mapping[str, Any]) -> str | None:
    is_number = field["type"] in ("whole", "number")
    value = _number(value, field["type"]) if is_number else value
    if "choices" in field and value not in field["choices"]:
        return listed(field["choices"], "or")
    if "pattern" in field and not re.match(field["pattern"], value[:MAX_MATCHED]):
        return _in_words(field["pattern"])
    least, most = field.get("least"), field.get("most")
    size = value if is_number else len(value) if (least, most) != (None, None) else 0
    if (least is not None and size < least) or (most is not None and size > most):
        bounds = listed(f"at {word} {each:,}" for word, each in (("least", least), ("most", most)) if each is not None)
        return bounds if is_number else f"of a length of {bounds}"
    return None


def _in_words(pattern: str) -> str:
    if prefix := _ID.match(pattern):
        return f"a whole id, as AWS gives it, that starts with {prefix[1]}"
    return next((words for piece, words in _FORMS.items() if piece in pattern), "a plain name in lower case")


def _conflicts(section: str, data: Mapping[str, Any]) -> Iterator[Conflict]:
    """The keys of one section that the schema does not take together."""
    for keys in _AT_MOST_ONE:
        if len(both := [key for key in keys if data.get(key)]) > 1:
            yield f"cannot have {listed(both)} together", "Keep one."
    if section == "CapacityReservationTarget" and not any(data.values()):
        yield f"needs {listed(_AT_MOST_ONE[-1], 'or')}", "Add one, or remove the section."
    if section == "Cookbook" and _settled(text := data.get("ExtraChefAttributes")) and not _is_json(str(text)):
        yield "has ExtraChefAttributes that are not JSON", "Correct them."
    if section in _TAGGED and isinstance(data.get("Tags"), list):
        yield from _tags([tag.get("Key") for tag in data["Tags"] if isinstance(tag, Mapping)])
    if section == "SharedStorage":
        yield from _storage(data)
    if section in ("EfsSettings", "FsxLustreSettings"):
        yield from _file_system(data, _BESIDE_AN_EFS_ID if section == "EfsSettings" else ("FileSystemId",))


def _settled(value: object) -> bool:
    return isinstance(value, str) and bool(value) and not fill(value, {}).names


def _is_json(text: str) -> bool:
    try:
        json.loads(unmask(text))
    except (ValueError, RecursionError):
        return False
    return True


def _tags(keys: list[Any]) -> Iterator[Conflict]:
    for key, times in Counter(key for key in keys if isinstance(key, str)).items():
        if times > 1:
            yield f"has the tag {quoted(key)} more than once", "Keep one."
        if key.startswith(_RESERVED_TAG) and key != _ALLOWED_TAG:
            yield f"has the tag {quoted(key)}, but {_RESERVED_TAG} is reserved", "Rename it."


def _storage(data: Mapping[str, Any]) -> Iterator[Conflict]:
    kind = data.get("StorageType")
    others = [f"{each}Settings" for each in _STORAGE_TYPES if each != kind and data.get(f"{each}Settings")]
    if others and kind in _STORAGE_TYPES:
        yield f"is of StorageType {kind}, but has {listed(others)}", f"Give only {kind}Settings."
    if data.get("MountDir") in ("NONE", "/NONE"):
        yield "cannot be mounted at NONE", "Choose another MountDir."


def _file_system(data: Mapping[str, Any], beside_an_id: tuple[str, ...]) -> Iterator[Conflict]:
    fixed = {
        "FileSystemId": [quoted(key) for key in data if key not in beside_an_id],
        "BackupId": [key for key in data if key in _FROM_A_BACKUP],
    }
    for source, keys in fixed.items():
        if source in data and keys:
            yield f"cannot have {listed(keys[:10])} beside {source}", f"Remove {source}, or those."
    mode = data.get("ThroughputMode", "bursting")
    if _settled(mode) and (mode == "provisioned") != bool(data.get("ProvisionedThroughput")):
        yield "needs ThroughputMode: provisioned and ProvisionedThroughput together", "Give both, or neither."
