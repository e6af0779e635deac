"""Typed values out of a section of a ParallelCluster config, with errors that name the key and its line."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from planner.formats.placeholders import fill
from planner.formats.yaml_text import Map, line_of
from planner.sizing.errors import BadInput, TooLarge
from planner.sizing.findings import Finding, error, info, warning
from planner.sizing.slurm.parallelcluster.config import CustomSetting
from planner.sizing.wording import listed, quoted

MAX_TEXT = 2000  # characters of one value
MAX_READ = 500_000  # characters in all the values that are read, with aliases expanded
MAX_KEYS = 200  # of one section
MAX_FINDINGS = 2000  # about how a config is written; aliases can repeat one mistake without end
_WHOLE = re.compile(r"[+-]?\d{1,12}(\.0*)?", re.ASCII)
_DOLLARS = re.compile(r"(\d{1,6}\.?\d{0,20}|\.\d{1,20})([eE]-\d\d?)?", re.ASCII)
FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
_BASE_SIXTY = re.compile(r"[1-9]\d{0,8}(:[0-5]?\d){1,4}", re.ASCII)
_SLURM_KEY = re.compile(r"[A-Za-z]\w{0,63}", re.ASCII)
_SLURM_VALUE = re.compile(r'[^\s"#\\]+|"[^"#\\]*"')  # "#" would open a comment, and "\" join the next line
_ONE_WORD = 'Write one setting per key, without "#" or "\\". Put double quotes inside a value that has spaces.'


@dataclass
class ConfigReading:
    """What reading a config has turned up so far."""

    variables: Mapping[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    placeholders: dict[str, None] = field(default_factory=dict)  # in order of appearance
    gaps: int = 0  # needed values that a placeholder hides
    characters: int = 0

    def note(self, finding: Finding) -> None:
        self.findings.append(finding)
        self.bound(len(self.findings))

    def bound(self, findings: int) -> None:
        if findings > MAX_FINDINGS:
            raise TooLarge(f"The config has over {MAX_FINDINGS:,} misspelt keys and empty values. Correct some first.")

    def count(self, text: str) -> None:
        self.characters += len(text)
        if self.characters > MAX_READ:
            raise TooLarge(f"The queues' names and settings are limited to {MAX_READ:,} characters in all. Send fewer.")


class Section:
    """A mapping of the config. An absent section reads as an empty one."""

    def __init__(self, data: object, path: str, field: str, reading: ConfigReading, line: int | None = None) -> None:
        self.path, self.field, self.reading = path, field, reading
        self.start = line or line_of(data)
        self.data: Mapping[str, Any] = {}
        if not isinstance(data, Mapping):
            raise self.refusal("", f"must be a mapping of keys and values, not {_described(data)}")
        if len(data) > MAX_KEYS:
            raise TooLarge(f"{path} has over {MAX_KEYS} keys. Remove those that it does not need.", field)
        self.data = data

    def line(self, key: str) -> int | None:
        return line_of(self.data, key) if key and key in self.data else self.start

    def lines(self) -> dict[str, int]:
        return {key: line for key in ("", *self.data) if (line := self.line(key))}

    def name(self, key: str) -> str:
        return ".".join(part for part in (self.path, key) if part) or "The config"

    def refusal(self, key: str, cause: str) -> BadInput:
        place = f"Line {line}: " if (line := self.line(key)) else ""
        return BadInput(f"{place}{self.name(key)} {cause}.", self.field)

    def expect(self, keys: Collection[str], hints: Mapping[str, str] | None = None) -> "Section":
        """Reports keys that ParallelCluster would refuse, since a misspelt one silently changes the answer."""
        for key in self.data:
            if key not in keys:
                near = difflib.get_close_matches(str(key)[:64].title(), keys, 1)
                fix = (hints or {}).get(key) or (f"Did you mean {near[0]}?" if near else "Remove it.")
                message = f"ParallelCluster 3.16 has no key {quoted(key)} in {self.name('')}, so it is ignored here."
                self.reading.note(warning("config_key_unknown", message, fix, line=self.line(key)))
        for key in self.data.repeated if isinstance(self.data, Map) else ():
            message = f"{quoted(key)} is written twice in {self.name('')}, which ParallelCluster refuses."
            fix = "Keep one. The last is used here."
            self.reading.note(warning("config_key_repeated", message, fix, line=self.line(key)))
        return self

    def value(self, key: str) -> Any:
        if key in self.data and self.data[key] is None:
            self.note_null(key, self.name(key))
        return self.data.get(key)

    def note_null(self, key: str, subject: str) -> None:
        message = f"{subject} has no value, which ParallelCluster refuses. It is read as absent here."
        self.reading.note(warning("config_value_null", message, "Give it a value, or remove it.", line=self.line(key)))

    def note_spelling(self, key: str, written: str, right: str) -> None:
        message = f"{quoted(written)} in {self.name(key)} is read as {right}, but ParallelCluster would refuse it."
        self.reading.note(info("config_spelling", message, f"Write {right}.", line=self.line(key)))

    def section(self, key: str) -> "Section":
        data = self.value(key)
        return Section({} if data is None else data, self.name(key), self.field, self.reading, self.line(key))

    def entries(self, key: str, most: int) -> list[Any]:
        items = self.value(key)
        if items is None:
            return []
        if not isinstance(items, list):
            raise self.refusal(key, f'must be a list, each entry starting with "- ", not {_described(items)}')
        if len(items) > most:
            raise TooLarge(f"{self.name(key)} is limited to {most} entries. Send fewer.", self.field)
        if None in items:
            self.note_null(key, f"An entry of {self.name(key)}")
        return [item for item in items if item is not None]

    def sections(self, key: str, most: int) -> list["Section"]:
        return [self.entry(key, item) for item in self.entries(key, most)]

    def entry(self, key: str, item: object) -> "Section":
        return Section(item, key, self.field, self.reading, line_of(item) or self.line(key))

    def scalar(self, key: str, value: object) -> str:
        """One line of text, with the given variables filled in."""
        if isinstance(value, Mapping | list):
            raise self.refusal(key, f"must be a single value, not {_described(value)}")
        text = str(value).strip()
        if len(text) <= MAX_TEXT:
            text = self._filled(key, text)
        if len(text) > MAX_TEXT or not text.isprintable():
            cause = f"must be one line of at most {MAX_TEXT:,} printable characters, not {quoted(text)}"
            raise self.refusal(key, cause)
        self.reading.count(key + text)
        return text

    def _filled(self, key: str, text: str) -> str:
        filled = fill(text, self.reading.variables)
        self.reading.placeholders.update(dict.fromkeys(filled.names))
        for name, default in filled.defaulted:
            message = f"{name} has no value, so its default, {quoted(default)}, is used in {self.name(key)}."
            self.reading.note(info("config_value_defaulted", message, line=self.line(key)))
        return filled.text

    def settled(self, key: str, text: str, needed: bool) -> bool:
        """False, with a finding, when a placeholder still stands in the text."""
        if not has_placeholder(text):
            return True
        message = f"{self.name(key)} holds a placeholder, {quoted(text)}"
        fix, line = "Give its value as a variable.", self.line(key)
        if needed:
            self.reading.gaps += 1
            self.reading.note(warning("config_value_needed", f"{message}, so there is no verdict.", fix, line=line))
        else:
            self.reading.note(info("config_value_skipped", f"{message}, so it is not checked.", fix, line=line))
        return False

    def text(self, key: str, needed: bool = True) -> str:
        """Empty when absent, or a placeholder."""
        if (value := self.value(key)) is None:
            return ""
        text = self.scalar(key, value)
        return text if self.settled(key, text, needed) else ""

    def identifier(self, key: str, value: object) -> str:
        """An id that is only passed on, so a placeholder can stand for it."""
        text = self.scalar(key, value)
        self.settled(key, text, needed=False)
        return text

    def _written_as(self, key: str, is_valid: Callable[[str], object], expected: str) -> str:
        if (text := self.text(key)) and not is_valid(text):
            raise self.refusal(key, f"must be {expected}, not {quoted(text)}")
        return text

    def whole(self, key: str) -> int | None:
        text = self._written_as(key, _WHOLE.fullmatch, "a whole number with no unit, of at most 12 digits")
        return int(text.partition(".")[0]) if text else None

    def dollars(self, key: str) -> Decimal | None:
        text = self._written_as(key, _DOLLARS.fullmatch, "US dollars per hour, such as 1.25")
        return Decimal(text) if text else None

    def flag(self, key: str) -> bool | None:
        return FLAGS.get(self._written_as(key, lambda text: text.lower() in FLAGS, "true or false").lower())

    def choice(self, key: str, choices: Collection[str]) -> str:
        """One of `choices`, written in any case and with any separators; empty when absent."""
        if not (text := self.text(key)):
            return ""
        found = next((choice for choice in choices if _letters(choice) == _letters(text)), None)
        if found is None:
            raise self.refusal(key, f"must be {listed(choices, 'or')}, not {quoted(text)}")
        if found != text:
            self.note_spelling(key, text, found)
        return found

    def slurm_settings(self, needed: bool) -> tuple[CustomSetting, ...]:
        """This section's entries. One that would not stay a single Key=Value in slurm.conf is left out."""
        settings = []
        for key in self.data:
            if not _SLURM_KEY.fullmatch(str(key)):
                raise self.refusal("", f"has the key {quoted(key)}. A Slurm setting's name is one word")
            if (value := self.value(key)) is None or not self.settled(key, text := self.scalar(key, value), needed):
                continue
            text = self._as_parallelcluster_reads(key, text)
            if _SLURM_VALUE.fullmatch(text):
                settings.append(CustomSetting(key, text, self.line(key)))
            else:
                message = f"The value of {key}, {quoted(text)}, is not one word of slurm.conf, so it is left out."
                self.reading.note(error("custom_setting_unsafe", message, _ONE_WORD, line=self.line(key)))
        return tuple(settings)

    def _as_parallelcluster_reads(self, key: str, text: str) -> str:
        """Its YAML parser takes an unquoted 4:00:00 for a number in base 60."""
        place = self.data.places[key] if isinstance(self.data, Map) else None
        unquoted = place is not None and place.text == text and place.end[1] - place.start[1] == len(text)
        if not unquoted or not _BASE_SIXTY.fullmatch(text):
            return text
        number = sum(int(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))
        message = f"YAML reads {key}: {text} as the number {number}, and that is what Slurm gets."
        self.reading.note(warning("custom_setting_time", message, f'Quote it: "{text}".', line=self.line(key)))
        return str(number)


def has_placeholder(text: str) -> bool:
    return bool(fill(text, {}).missing)


def _letters(text: str) -> str:
    return re.sub(r"[-_ ]", "", text.lower())


def _described(value: object) -> str:
    if isinstance(value, Mapping | list):
        return "a mapping" if isinstance(value, Mapping) else "a list"
    return "empty" if value is None else quoted(value)
