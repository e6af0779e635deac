"""A form's inputs and errors, in the page's words."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from django.template import Context
from django.urls import reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from planner.services.form_values import box_of
from planner.web.forms import NO, YES, line_ends_of
from planner.web.labels import in_page_words, labels_in, problem_words


def field(
    context: Context,
    name: str,
    kind: str = "text",
    choices: Iterable[tuple[str, str]] = (),
    **options: Any,
) -> dict[str, Any]:
    """An input bound to `form`. Kinds: text, number, select, radio, checkbox, textarea, file.

    Options: blank (a first, empty choice), hint, placeholder, list, rows, required, default, id, label (in place of the
    field's title), unlisted (the label of a value that is none of the choices), twin (a field that it keeps equal),
    kept (its text outlasts the page), line_ends (they matter to its reader).
    """
    form = context.get("form")
    value: Any = form.values if form else {}
    for part in name.split(".", 1):
        value = value.get(part) if isinstance(value, Mapping) else None
    value = str(options.get("default", "") if value is None else value)
    if kind in ("select", "radio"):
        value, choices = _chosen(value, list(choices), options.get("unlisted"))
    problems = form.problems_at(name) if form else []
    return {
        "id": f"id_{name}",
        "label": _labels(context).get(name),
        **options,
        "name": name,
        "kind": kind,
        "choices": choices,
        "value": value,
        "is_ticked": value.strip().lower() in YES,
        "error": " ".join(problem_words(problem, _labels(context)) for problem in problems),
        "minds_line_ends": options.get("line_ends"),
        "line_ends": line_ends_of(value),
        "fills": box_of(name),
        "replaced": form.replaced.get(name) if form else None,
    }


def _chosen(value: str, choices: list[tuple[str, str]], unlisted: str | None) -> tuple[str, list[tuple[str, str]]]:
    """A link may spell a choice another way, or hold one that is not offered. Either way the form shows it."""
    word = value.strip().lower()
    spellings = (word, "true" if word in YES else "false" if word in NO else word)
    known = {text.lower(): option for option, text in choices} | {option.lower(): option for option, _ in choices}
    found = next((known[each] for each in spellings if each in known), None)
    if found is None and value:
        return value, [*choices, (value, unlisted or value)]
    return found or "", choices


def _labels(context: Context) -> Mapping[str, str]:
    """An answer that htmx swaps in names its page as `form_template`."""
    return labels_in(context.get("form_template") or context.template.name)  # type: ignore[union-attr]


def problem_list(context: Context) -> list[dict[str, str]]:
    labels, form = _labels(context), context.get("form")
    return [
        {
            "message": problem_words(problem, labels),
            "field": name,
            "label": labels.get(name) or labels.get(box_of(name), ""),
        }
        for problem in (form.problems if form else ())
        for name in [(problem.field or "").partition(".")[0]]
    ]


def worded(context: Context, text: str) -> SafeString:
    """A finding's or a gate's words. Advice to paste nodes leads to the page that takes them."""
    labels = _labels(context)
    html = with_code(in_page_words(text, labels))
    if "inventory" in labels or " as inventory" not in html:
        return html
    return mark_safe(
        html.replace(" as inventory", format_html(' on the <a href="{}">Check page</a>', reverse("check")))
    )


def label_of(context: Context, name: str) -> str:
    return _labels(context).get(name, name)


def with_code(message: str) -> SafeString:
    """Escaped, with `backticks` as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(message)))
