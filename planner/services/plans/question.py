"""The question behind `plans/kubernetes/`."""

import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field

from planner.formats.command_secrets import without_secrets
from planner.formats.launches import container_programs
from planner.formats.submit.start import hosted
from planner.services.plans.node_settings import NodeSettings
from planner.services.questions import AnyCase, Bytes, Copies, Devices, Millicores, Name, Namespace, Reference
from planner.sizing.errors import BadInput, Problem
from planner.sizing.kubernetes.planning.job import KINDS, AskedJob, plain_kind
from planner.sizing.llm.model import FindModel, no_models
from planner.sizing.llm.programs import Program

if TYPE_CHECKING:
    from planner.sizing.llm.hosting import Hosting

_JOB_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,54}[a-z0-9])?")  # 56 leaves room for an indexed Job's host names
_QUEUE = re.compile(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?/)?[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
_CLAIM = re.compile(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?")
_IMAGE = re.compile(r"[A-Za-z0-9][\w./:@-]*", re.ASCII)

PLAIN_IMAGE = "ubuntu:24.04"
MAX_COMMAND = 8000  # characters
# What leaves room for the names that each operator makes of the job's.
_LONGEST_NAMES = {"TrainJob": 45, "MPIJob": 50, "RayJob": 47, "LeaderWorkerSet": 45}
Kind = Literal[
    "pod", "job", "deployment", "pytorchjob", "trainjob", "mpijob", "rayjob", "leaderworkerset", "hyperpodpytorchjob"
]


def _matching(pattern: re.Pattern[str], rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not pattern.fullmatch(text):
            raise ValueError(f"must be {rule}")
        return text

    return AfterValidator(check)


def _command(line: str) -> str | None:
    line = line.replace("\r\n", "\n").replace("\xa0", " ").strip()
    if not re.sub(r"[\n\t]", "", line).isprintable():
        raise ValueError("must be printable text")
    try:
        has_words = "<<" in line or shlex.split(line, comments=True)  # a here-document is free text
        return without_secrets(line) if has_words else None
    except ValueError:
        raise ValueError("has a quote that is not closed, or ends in a backslash") from None


JobName = Annotated[Name, _matching(_JOB_NAME, "up to 56 lower-case letters, digits and inner hyphens, such as my-job")]
Queue = Annotated[Name, _matching(_QUEUE, "a LocalQueue's name, such as gpu-queue or team-a/gpu-queue")]
Claim = Annotated[Name, _matching(_CLAIM, "a claim's name, in lower-case letters, digits, dots and hyphens")]
Image = Annotated[Name, _matching(_IMAGE, "a container image, such as ubuntu:24.04")]
CommandLine = Annotated[str, Field(max_length=MAX_COMMAND), AfterValidator(_command)]


class KubernetesQuestion(NodeSettings):
    """All amounts are for one replica. With none given, the pod takes the whole node."""

    instance_type: Name | None = Field(
        None,
        title="Instance type",
        description="Such as g5.12xlarge or ml.g5.12xlarge. Required, unless the cluster has one accelerator type.",
    )
    accelerators: Devices | None = Field(None, title="Accelerators", description="GPUs or Neuron devices.")
    accelerators_limit: Devices | None = Field(
        None, title="Accelerator limit", description="Must equal `accelerators`; either fills in the other."
    )
    vcpu: Millicores | None = Field(None, title="vCPUs", description="CPU request: 8, 3.5 or 500m.")
    vcpu_limit: Millicores | None = Field(None, title="vCPU limit", description="By default there is no CPU limit.")
    memory: Bytes | None = Field(None, title="Memory, GiB", description="Memory request. A bare number is GiB.")
    memory_limit: Bytes | None = Field(None, title="Memory limit, GiB", description="By default, the request.")
    efa: Devices | None = Field(None, title="EFA devices", description="EFA devices. 0 leaves EFA out.")
    efa_limit: Devices | None = Field(None, title="EFA limit", description="Must equal `efa`.")
    neuron_cores: Devices | None = Field(
        None, title="Neuron cores", description="Neuron cores, instead of whole devices."
    )
    accelerator_partition_type: Annotated[Name, AnyCase] | None = Field(
        None, title="MIG profile", description="Such as mig-1g.10gb."
    )
    accelerator_partition_count: Devices | None = Field(
        None, title="MIG slices", description="MIG slices; 1 by default."
    )
    replicas: Copies = Field(1, title="Replicas")
    policy: Annotated[Literal["packed", "hyperpod"], AnyCase] | None = Field(
        None, title="Policy", description="By default packed; hyperpod for ml.* names, unless threads_per_core is 1."
    )
    region: Name | None = Field(None, title="Region", description="For zones and prices.")
    cluster: Reference | None = Field(
        None, title="Saved cluster", description="A saved cluster's name or id. Needs a login."
    )
    job_name: JobName = Field("my-job", title="Job name")
    image: Image = Field(PLAIN_IMAGE, title="Image", description="For a model server or TRL, by default its own.")
    namespace: Namespace | None = Field(
        None, title="Namespace", description="For the manifest, its quotas and running pods' anti-affinity."
    )
    queue: Queue | None = Field(None, title="Kueue queue", description="Kueue's LocalQueue, or NAMESPACE/NAME.")
    inventory: str | None = Field(
        None, description="kubectl's nodes, pods, quotas, queues and pools, instead of a saved cluster."
    )
    kind: Annotated[Kind, AnyCase] | None = Field(
        None, title="Kind", description="Of the manifest. By default a pod, or a job for several replicas or a queue."
    )
    command: CommandLine | None = Field(
        None, title="Command", description="A shell command line, such as python train.py --epochs 3."
    )
    weights_claim: Claim | None = Field(
        None,
        title="Claim for the weights",
        description="A PersistentVolumeClaim that a model server loads them from, or a trainer saves to.",
    )

    @property
    def submitted_kind(self) -> str:
        """Empty for a plan that only sizes."""
        return KINDS[self.kind] if self.kind else plain_kind(self.replicas, self.queue) if self.command else ""

    def job(self, find: FindModel = no_models) -> AskedJob:
        if problems := list(self._contradictions()):
            raise BadInput.of(problems)
        profile, programs = self.accelerator_partition_type, self._programs(self.image)
        hosting = self._hosting(programs, find)
        return AskedJob(
            accelerators=self.accelerators_limit if self.accelerators is None else self.accelerators,
            neuron_cores=self.neuron_cores,
            mig_profile=profile and "mig-" + profile.removeprefix("nvidia.com/").removeprefix("mig-"),
            mig_count=self.accelerator_partition_count or 1,
            cpu=self.vcpu,
            cpu_limit=self.vcpu_limit or None,
            memory=self.memory,
            memory_limit=self.memory_limit or None,
            efa=self.efa,
            efa_limit=self.efa_limit,
            replicas=self.replicas,
            kind=self.submitted_kind,
            is_kind_given=bool(self.kind),
            name=self.job_name,
            programs=programs if self.image_for(hosting) == self.image else self._programs(self.image_for(hosting)),
            hosting=hosting,
        )

    def image_for(self, hosting: "Hosting | None") -> str:
        if hosting is None or self.image != PLAIN_IMAGE:
            return self.image
        from planner.formats.servers.images import image_for
        from planner.formats.trainers.writing import IMAGE

        if trainer := hosting.program.trainer:
            return IMAGE if trainer.is_trl else self.image
        return image_for(hosting.program.name, hosting.release.name)

    def _programs(self, image: str) -> tuple[Program, ...]:
        return container_programs(("bash", "-c", self.command), (), {}, image, {}) if self.command else ()

    def _hosting(self, programs: tuple[Program, ...], find: FindModel) -> "Hosting | None":
        if own := hosted(self.command or "", programs):
            from planner.sizing.llm.hosting import hosting_of  # a plain plan starts without these rules

            if own[0].is_server and not self.job_name[0].isalpha():
                raise BadInput("job_name must start with a letter, since it names the server's Service.", "job_name")
            return hosting_of(own, find, self.weights_claim)
        if self.weights_claim:
            raise BadInput(
                "weights_claim is for a command that serves or trains a named model. Leave it out.", "weights_claim"
            )
        return None

    def _contradictions(self) -> Iterator[Problem]:
        whole, profile = self.accelerators or self.accelerators_limit, self.accelerator_partition_type
        kind, of_profile = self.submitted_kind, "accelerator_partition_type"
        names_hosts = kind not in ("", "Deployment") and (kind not in ("Pod", "Job") or self.replicas > 1)
        if names_hosts and not self.job_name[0].isalpha():
            yield Problem("job_name must start with a letter, since it names the job's Service too.", "job_name")
        if len(self.job_name) > (longest := _LONGEST_NAMES.get(kind, len(self.job_name))):
            yield Problem(f"job_name of a {kind} is limited to {longest} characters. Shorten it.", "job_name")
        if not (self.instance_type or self.cluster or self.inventory):
            yield Problem("instance_type is required, such as g5.12xlarge.", "instance_type", "required")
        if _differ(self.accelerators, self.accelerators_limit):
            yield Problem("Accelerator request must equal accelerator limit", "accelerators_limit")
        if _differ(self.efa, self.efa_limit):
            yield Problem("EFA request must equal EFA limit", "efa_limit")
        if whole and self.neuron_cores:
            yield Problem("Neuron devices and cores are the same hardware. Give only one of them.", "neuron_cores")
        if profile and (whole or self.neuron_cores):
            message = f"{of_profile} cannot be used together with accelerators or neuron_cores. Clear one."
            yield Problem(message, of_profile)
        if self.accelerator_partition_count and not profile:
            yield Problem(f"Give {of_profile} too, such as mig-1g.10gb.", of_profile)
        if profile and self.accelerator_partition_count == 0:
            yield Problem("Ask for at least 1 partition, or clear its type.", "accelerator_partition_count")


def _differ(request: int | None, limit: int | None) -> bool:
    return request is not None and limit is not None and request != limit
