"""The Plan form holds both schedulers' fields. This keeps what it shows and what is planned the same job."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django.http import HttpRequest

from planner.formats.command_secrets import without_secrets
from planner.services.access import Caller
from planner.services.plans.implied import accelerators_in, all_accelerators, cluster_offer
from planner.services.plans.platforms import PlatformPlanner, platform_named
from planner.sizing.errors import BadInput, Problem
from planner.sizing.hardware import ec2_name
from planner.web.forms import Form

EXAMPLE = {"instance_type": "g5.12xlarge", "accelerators": "2"}
_COUNTS = {"kubernetes": ("replicas", "nodes"), "slurm": ("nodes", "replicas")}  # its own box, and the other's
MAX_QUERY = 7000  # bytes; gunicorn and nginx take a request line of 8 KiB, and a sign-in's `next` adds to it
_AMOUNTS = ("vcpu", "memory")
_NEVER_LINKED = ("inventory", "compute_resource")  # pasted text, and what only JSON can hold
# Kubernetes fields that stand in for the accelerators, with what their empty box then means.
_INSTEAD = {
    "accelerator_partition_type": "MIG slices",
    "neuron_cores": "Neuron cores",
    "accelerators_limit": "The limit",
}


@dataclass
class PlanForm:
    form: Form
    platform: PlatformPlanner
    sent: dict[str, Any]  # with the blank boxes
    values: dict[str, Any] = field(default_factory=dict)  # the question
    answer: Any = None
    taken_from: str = ""  # the cluster whose own type has replaced the example's
    updates: list[tuple[str, str, str]] = field(default_factory=list)  # see `live_page`

    @classmethod
    def answered(cls, request: HttpRequest) -> "PlanForm":
        names = {"platform", *(name for each in _COUNTS for name in platform_named(each).question.model_fields)}
        names.difference_update(_NEVER_LINKED)
        form = Form.posted(request) if request.method == "POST" else Form.linked(request, names, EXAMPLE)
        form.apply(change := form.values.pop("change", ""))
        form.values = {name: value for name, value in form.values.items() if name in names}
        if isinstance(form.values.get("command"), str):
            form.values["command"] = without_secrets(form.values["command"])
        sent = request.POST if request.method == "POST" else request.GET
        plan = cls(form, platform_named(), sent.dict())
        if "accelerators" in dict(parse_qsl(change, keep_blank_values=True)):  # a fix means what it does in the API
            plan.sent.pop("accelerators", None)
        plan._follow_cluster(request)
        try:
            plan.platform = platform_named(plan.form.values.get("platform"))
        except BadInput as error:
            plan.form.problems += error.problems
        plan._carry_count()
        plan._ask(request)
        return plan

    @property
    def unused(self) -> list[str]:
        """The other scheduler's fields that are filled in."""
        carried = ("platform", "accelerators", *_COUNTS["slurm"], *self.values)
        limit_counts = self.values.get("accelerators") == self.form.values.get("accelerators_limit")
        carried += ("accelerators_limit",) * limit_counts
        return [name for name in self.form.values if name not in carried]

    @property
    def address(self) -> dict[str, Any]:
        """With the unused fields, so that a reload and a switch back lose none."""
        platform = {"platform": "slurm"} if self.platform.name == "slurm" else {}
        return platform | self.values | {name: self.form.values[name] for name in self.unused}

    @property
    def is_linkable(self) -> bool:
        """Whether its command is short enough to go in the address too."""
        return len(urlencode(self.address)) <= MAX_QUERY

    @property
    def query(self) -> str:
        return urlencode({name: value for name, value in self.address.items() if name != "command" or self.is_linkable})

    @property
    def empty_accelerators(self) -> str:
        given = [text for name, text in _INSTEAD.items() if name in self.form.values and name not in self.unused]
        return given[0] if given else "All"

    @property
    def form_updates(self) -> list[tuple[str, str, str]]:
        shown = [(f"{name}_shown", "value", self.form.values.get(name, "")) for name in ("cluster", "replicas")]
        return [*self.updates, *shown, ("accelerators", "placeholder", self.empty_accelerators)]

    def _follow_cluster(self, request: HttpRequest) -> None:
        """A cluster that has just been chosen brings its scheduler, and its own type in place of the example's."""
        values = self.form.values
        if "cluster" not in values or self.sent.get("cluster_shown", values["cluster"]) == values["cluster"]:
            return
        with suppress(BadInput):  # the plan says why
            offer = cluster_offer(str(values["cluster"]), Caller.of(request.user))
            changes = {"platform": offer.kind}
            example = EXAMPLE["instance_type"]
            if values.get("instance_type") == example and example not in map(ec2_name, offer.instance_types):
                changes["instance_type"], self.taken_from = "".join(offer.instance_types[:1]), offer.name
            self.form.values = {name: value for name, value in (values | changes).items() if value}
            self.updates += [(name, "value", value) for name, value in changes.items()]

    def _carry_count(self) -> None:
        """Replicas and Nodes are one number. Without a script only one box has been changed, and that one counts."""
        before = self.sent.get("replicas_shown", "")
        boxes = [self.form.values.pop(name, "") for name in _COUNTS[self.platform.name]]
        if count := next((each for each in boxes if each != before), before):
            self.form.values |= dict.fromkeys(_COUNTS[self.platform.name], count)

    def _ask(self, request: HttpRequest) -> None:
        form, platform = self.form, self.platform
        values = self.values = form.fields_of(platform.question)
        if platform.name == "slurm":
            values.pop("queue", None)  # the page's is Kueue's
            if "accelerators_limit" in form.values:
                values.setdefault("accelerators", form.values["accelerators_limit"])
        if not values.keys() & {"instance_type", "cluster"}:  # the service would name fields that the page lacks
            form.problems.append(
                Problem("instance_type is required, such as g5.12xlarge.", "instance_type", "required")
            )
        is_implied = values.keys() & _AMOUNTS and not values.keys() & {"accelerators", *_INSTEAD}
        if is_implied and "accelerators" in self.sent:  # the box was left at "All"
            rest = {name: value for name, value in values.items() if name not in _AMOUNTS}
            whole = Form({}).ask(request, platform.question, platform.service, rest)
            if whole and (count := all_accelerators(whole, values.get("region"))):
                values["accelerators"] = str(count)
        self.answer = form.ask(request, platform.question, platform.service, values)
        if is_implied and "accelerators" not in self.sent and self.answer:
            # A link that leaves them out means what it does in the API, so the box must not say "All".
            used = accelerators_in(self.answer, values.get("region"))
            form.values |= {} if used is None else {"accelerators": str(used)}
