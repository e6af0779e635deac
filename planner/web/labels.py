"""Puts a page's own labels where a message names the API's fields."""

import re
from collections.abc import Mapping
from functools import cache

from django.template.loader import get_template

from planner.sizing.errors import Problem

_FIELD = re.compile(r"""{% field "(\w+)" "([^"]+)"(?:[^%]* called="([^"]+)")?""")
_INCLUDE = re.compile(r'''{% include "([^"]+)"''')
# A user's quoted value and code stay as they are. A name that is also an English word does too.
_WORDS = re.compile(
    r"""(?<!\w)'[^']*'(?!\w)|"[^"]*"|`[^`]*`"""
    r"|(?<![\w.,/=$-])([a-z]+(?:_[a-z]+)+|vcpu|efa|hugepages|llm|statuses|(?<=as )inventory)(?![\w/=-]|[.,]\w)"
)


@cache
def labels_in(template: str) -> dict[str, str]:
    """By field, from the `field` tags of a template and of those that it includes."""
    source = get_template(template).template.source  # type: ignore[attr-defined]
    included = {name: label for each in _INCLUDE.findall(source) for name, label in labels_in(each).items()}
    return included | {name: called or label for name, label, called in _FIELD.findall(source)}


def in_page_words(text: str, labels: Mapping[str, str]) -> str:
    return _WORDS.sub(lambda found: f"“{labels[found[1]]}”" if found[1] in labels else found[0], text)


def problem_words(problem: Problem, labels: Mapping[str, str]) -> str:
    """Most messages begin with their field, which reads better bare and without its unit."""
    first, _, rest = problem.message.partition(" ")
    if first != problem.field or not (label := labels.get(first.partition(".")[0])):
        return in_page_words(problem.message, labels)
    return f"{label.partition(',')[0]} {in_page_words(rest, labels)}"
