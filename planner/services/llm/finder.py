"""The models behind the names that checked files and plans' commands give."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from planner.services.access import OPERATOR, Caller
from planner.sizing.errors import BadInput
from planner.sizing.llm.architecture import NotUnderstood
from planner.sizing.llm.model import Model, is_path
from planner.sizing.wording import quoted

MOST_LOOKED_UP = 5  # models of one question, since each may wait for the Hub
_is_local = ContextVar("is_local", default=False)


@contextmanager
def with_own_login() -> Iterator[None]:
    """For a script, which may use its own user's Hugging Face login."""
    before = _is_local.set(True)
    try:
        yield
    finally:
        _is_local.reset(before)


def hub_token(caller: Caller) -> str | None:
    from planner.catalogue import hub

    return hub.token_for(_is_local.get() or caller is OPERATOR, caller.signed_in)


class Finder:
    """A FindModel for one question. It imports its rules only once a command names a model."""

    def __init__(self, caller: Caller, mapped: Mapping[str, str | Mapping[str, Any]] | None = None) -> None:
        self._caller, self._asked = caller, 0
        self._mapped = {name.rstrip("/"): value for name, value in (mapped or {}).items()}
        self._found: dict[str, Model | None] = {}

    def __call__(self, name: str) -> Model | None:
        if name not in self._found:
            self._found[name] = None
            with suppress(NotUnderstood):
                self._found[name] = self._as_mapped(name) if name.rstrip("/") in self._mapped else self._by_name(name)
        return self._found[name]

    def _as_mapped(self, name: str) -> Model:
        from planner.services.llm.models import find_model

        meant = self._mapped[name.rstrip("/")]
        is_named = isinstance(meant, str) and not meant.lstrip("\ufeff \t\r\n").startswith("{")
        try:
            if isinstance(meant, str) and is_named:
                return find_model(meant.strip(), None, self._token)
            return replace(find_model(None, meant, self._token), name=name)
        except BadInput as error:
            raise BadInput(f"In models, for {quoted(name)}: {error}", "models", error.problems[0].code) from None

    def _by_name(self, name: str) -> Model | None:
        from planner.catalogue import llms

        known = llms.known(name)
        if is_path(name) or (known and known.origin == "bundled") or self._asked >= MOST_LOOKED_UP:
            return known
        from planner.outages import Busy
        from planner.services.llm.models import from_hub

        self._asked += 1
        with suppress(BadInput, Busy):
            return from_hub(name, None, self._token)
        return known

    def _token(self) -> str | None:
        return hub_token(self._caller)
