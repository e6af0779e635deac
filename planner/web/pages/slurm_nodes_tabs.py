"""The three tabs of the Slurm nodes page. They are one form, so that sending one loses nothing of the others."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

from django.http import HttpRequest

from planner.sizing.errors import BadInput
from planner.web.forms import Form
from planner.web.pages.slurm_nodes_form import EXAMPLE, RESOURCE_LABELS, at_its_field, question_values, queue_yaml

# Of each tab that takes pasted text: its question's fields, with the names that they have in the form.
PASTED = {
    "config": {
        **{name: name for name in ("text", "variables", "subnet_zones")},
        **{name: f"config_{name}" for name in ("region", "statuses", "nodes")},
    },
    "blocks": {
        **{name: name for name in ("statuses", "capacity_reservation_ids", "instance_type")},
        "nodes": "blocks_nodes",
    },
}
_FOLLOWING = ("text", "subnet_zones")  # the config tab's fields that are written from the first tab until edited


@dataclass
class Tabs:
    form: Form
    tab: str
    follows: bool = False
    unnamed: dict[str, Any] = field(default_factory=dict)  # a script's fields that no tab has

    @classmethod
    def of(cls, request: HttpRequest) -> "Tabs":
        posted = request.method == "POST"
        asked = request.POST.get("tab", "config") if posted else request.GET.get("tab")
        tabs = cls(Form.linked(request, RESOURCE_LABELS, EXAMPLE), asked if asked in PASTED else "form")
        is_whole = "instance_types" in request.POST
        if posted:
            linked, tabs.form = tabs.form.values, Form.posted(request)
            if not is_whole:  # one tab's fields alone, under their question's names
                names, sent = PASTED.get(tabs.tab, {}), tabs.form.values
                tabs.unnamed = {name: value for name, value in sent.items() if name not in names}
                tabs.form.values = linked | {names[name]: value for name, value in sent.items() if name in names}
        values = tabs.form.values
        is_empty = "text" not in values and not (posted and tabs.tab == "config")  # there, a paste may be coming
        tabs.follows = is_empty or values.get("yaml_shown") == tabs._digest()
        if tabs.follows:
            tabs._write_yaml()
        return tabs

    @property
    def address(self) -> dict[str, Any]:
        shown = {name: value for name, value in self.form.values.items() if name in RESOURCE_LABELS}
        return shown if self.tab == "form" else shown | {"tab": self.tab}

    @property
    def is_linkable(self) -> bool:
        """Whether the address holds all that was typed."""
        typed = {name for names in PASTED.values() for name in names.values()}.difference(_FOLLOWING)
        return self.follows and not typed & self.form.values.keys()

    @property
    def form_updates(self) -> list[tuple[str, str, str]]:
        names = (*_FOLLOWING, "yaml_shown") if self.follows else ()
        return [(name, "value", self.form.values.get(name, "")) for name in names]

    def values(self) -> dict[str, Any]:
        """The open tab's question."""
        if self.tab == "form":
            try:
                return question_values(self.form.values)
            except BadInput as error:
                self.form.problems += error.problems
                return {}
        own = {name: self.form.values[each] for name, each in PASTED[self.tab].items() if each in self.form.values}
        return (self._beyond_yaml() if self.tab == "config" and self.follows else self.unnamed) | own

    def place_problems(self) -> None:
        """Moves each from its question's field to the form's."""
        names = PASTED.get(self.tab, {})
        self.form.problems = [
            replace(each, field=name, message=each.message.replace(f"{each.field} must", f"{name} must"))
            if (name := names.get(each.field or ""))
            else each
            if names
            else at_its_field(each)
            for each in self.form.problems
        ]

    def _digest(self) -> str:
        return sha256(repr([self.form.values.get(name, "") for name in _FOLLOWING]).encode()).hexdigest()[:16]

    def _write_yaml(self) -> None:
        with suppress(BadInput):  # the first tab says why
            asked = question_values(self.form.values)
            zones = ", ".join(f"{subnet}={zone}" for subnet, zone in asked.get("subnet_zones", {}).items())
            self.form.values |= {"text": queue_yaml(asked), "subnet_zones": zones}
            self.form.values["yaml_shown"] = self._digest()

    def _beyond_yaml(self) -> dict[str, Any]:
        """What the first tab asks that a queue's YAML cannot hold, such as the region."""
        with suppress(BadInput):
            asked = question_values(self.form.values)
            return {name: value for name, value in asked.items() if name not in ("compute_resource", "queue")}
        return {}
