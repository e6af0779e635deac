"""Instance types, where they are offered, and admins' corrections."""

from typing import Any, get_args

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, RegexValidator
from django.db import models

from planner.catalogue import hardware_rows
from planner.catalogue.models.regions import Region
from planner.sizing.hardware import AcceleratorKind, Hardware

# Far above any real type, and low enough that no plan takes long.
MOST_VCPUS = 100_000
MOST_MEMORY_MIB = 2**30
MOST_DEVICES = 1024


def _figure(label: str, most: int, help_text: str = "") -> "models.PositiveIntegerField[int, int]":
    return models.PositiveIntegerField(label, default=0, validators=[MaxValueValidator(most)], help_text=help_text)


class InstanceType(models.Model):
    """The figures as their origin gave them; corrections are applied on reading. A missing figure is 0."""

    class Origin(models.TextChoices):
        BUNDLED = "bundled", "Bundled snapshot"
        PUBLISHED = "published", "AWS's published figures"
        AWS = "aws", "Refresh from EC2"
        MANUAL = "manual", "Added by hand"

    name = models.CharField(
        max_length=64,
        primary_key=True,
        validators=[RegexValidator(r"\A[a-z0-9][a-z0-9-]*\.[a-z0-9-]+\Z", "Names look like g5.12xlarge.")],
    )
    origin = models.CharField(max_length=16, choices=Origin, default=Origin.MANUAL, editable=False)
    vcpus = _figure("vCPUs", MOST_VCPUS)
    memory_mib = _figure("memory (MiB)", MOST_MEMORY_MIB)
    threads_per_core = _figure("threads per core", 8)
    architecture = models.CharField(max_length=64, blank=True, help_text="x86_64 or arm64.")
    efa_interfaces = _figure("EFA interfaces", MOST_DEVICES)
    network_cards = _figure("network cards", MOST_DEVICES)
    default_card_interfaces = _figure("interfaces on the default card", MOST_DEVICES, "For max pods; 0 if unknown.")
    ipv4_per_interface = _figure("IPv4 addresses per interface", MOST_DEVICES, "For max pods; 0 if unknown.")
    usage_classes = models.CharField(
        max_length=255, blank=True, help_text="Any of on-demand, spot and capacity-block, with spaces between."
    )
    accelerator_kind = models.CharField(
        max_length=16, blank=True, choices=[(kind, kind) for kind in get_args(AcceleratorKind)]
    )
    accelerator_maker = models.CharField(max_length=64, blank=True, help_text="NVIDIA, AMD, Habana, AWS…")
    accelerator_model = models.CharField(max_length=64, blank=True)
    accelerator_count = _figure("accelerator count", MOST_DEVICES)
    accelerator_memory_mib = _figure("memory of one accelerator (MiB)", MOST_MEMORY_MIB)
    accelerator_cores = _figure("Neuron cores of one device", MOST_DEVICES)
    accelerator_fraction = models.CharField(
        "fraction of a GPU",
        max_length=16,
        blank=True,
        validators=[RegexValidator(r"\A0\.[0-9]{0,5}[1-9]\Z", "Give a decimal between 0 and 1, such as 0.25.")],
        help_text="Empty for whole GPUs.",
    )
    accelerator_listed_as_gpu = models.BooleanField("listed under GpuInfo", default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def of(cls, hardware: Hardware, origin: str) -> "InstanceType":
        return cls(origin=origin, **hardware_rows.to_fields(hardware))


class Offering(models.Model):
    """A type that a region lists, or once did."""

    region = models.ForeignKey(Region, models.CASCADE, related_name="offerings")
    instance_type = models.CharField(max_length=64)  # no foreign key: offerings load even when types fail
    zone_ids = models.TextField(blank=True)  # with spaces between
    retired = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["region", "instance_type"], name="one_offering_per_region")]

    def __str__(self) -> str:
        return f"{self.instance_type} in {self.region_id}"


def _column(name: str) -> "models.Field[Any, Any]":
    return next(field for field in InstanceType._meta.fields if field.name == name)


def _correctable() -> list[tuple[str, str]]:
    names = [name for name in hardware_rows.COLUMNS if name not in ("name", "accelerator_listed_as_gpu")]
    return [(name, str(_column(name).verbose_name)) for name in names]


class Correction(models.Model):
    """An admin's value for one field. It outranks EC2's, and no refresh touches it."""

    instance_type = models.ForeignKey(InstanceType, models.CASCADE, related_name="corrections")
    field = models.CharField(max_length=32, choices=_correctable)
    value = models.CharField(max_length=255)
    reason = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["instance_type", "field"], name="one_correction_per_field")]

    def __str__(self) -> str:
        return f"{self.instance_type_id}: {self.field} = {self.value}"

    def clean(self) -> None:
        if self.value and self.field in dict(_correctable()):
            try:
                self.value = str(_column(self.field).clean(self.value, None))
            except ValidationError as error:
                raise ValidationError({"value": error.messages}) from None
