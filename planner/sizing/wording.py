"""Small pieces of English for messages."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import islice

_MOST_COMPARED = 200  # names, in search of a near one
QUOTE_LIMIT = 60  # characters of a user's value that a message repeats
NAMES_IN_A_MESSAGE = 8
_UNITS = (("day", timedelta(days=1)), ("hour", timedelta(hours=1)), ("minute", timedelta(minutes=1)))


def counted(count: int, noun: str, plural: str = "") -> str:
    """ "1 pod", "2 pods"."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], last: str = "and") -> str:
    """ "a", "a and b", "a, b and c"."""
    *head, tail = [str(item) for item in items] or [""]
    return f"{', '.join(head)} {last} {tail}" if head else tail


def quoted(value: object) -> str:
    """A user's value for a message: short, and on one printable line."""
    text = str(value)
    return repr(text if len(text) <= QUOTE_LIMIT else text[:QUOTE_LIMIT] + "…")


def ago(age: timedelta) -> str:
    """ "3 hours ago"."""
    return next((f"{counted(age // size, unit)} ago" for unit, size in _UNITS if age >= size), "under a minute ago")


def named(names: Sequence[str]) -> str:
    """ "a, b and 3 more"."""
    rest = len(names) - NAMES_IN_A_MESSAGE
    return listed([*names[:NAMES_IN_A_MESSAGE], *([f"{rest:,} more"] if rest > 0 else [])])


def choices(name: str, names: Iterable[str], otherwise: str) -> str:
    """The fix for a name that does not exist."""
    from difflib import get_close_matches

    known = sorted(islice(names, _MOST_COMPARED))
    if near := get_close_matches(name[:QUOTE_LIMIT], known, 1):
        return f"Did you mean {quoted(near[0])}? {otherwise}"
    return f"There {'is' if len(known) == 1 else 'are'} {named(known)}. {otherwise}" if known else otherwise
