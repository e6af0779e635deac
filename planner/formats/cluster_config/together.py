"""The keys of one section that ParallelCluster 3.16.1's schema does not take together."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from planner.formats.placeholders import fill, unmask
from planner.sizing.wording import listed, quoted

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


def conflicts(section: str, data: Mapping[str, Any]) -> Iterator[Conflict]:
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
