"""A price list in CSV, as people type it or a spreadsheet saves it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from planner.formats.text import clean
from planner.sizing.errors import BadInput, Problem, TooLarge
from planner.sizing.findings import Finding, info
from planner.sizing.hardware import canonical_name
from planner.sizing.wording import counted, listed, quoted

PRICE_PLACES = 10  # as in AWS's price list
LOWEST_PRICE, HIGHEST_PRICE = Decimal("0.000001"), Decimal(99_999)  # US dollars per node and hour
MOST_COLUMNS_NAMED = 10
MAX_ROWS = 100_000  # every type in 30 regions, in both markets, is 86,000
MAX_CHARACTERS = 20 * 2**20
MAX_PROBLEMS = 20
_LINES_ABOVE_HEADER = 50
_LONGEST_HEADER = 20_000  # characters
_END = "\0"  # in no clean text. A cell that takes it in has an open quote, and has swallowed the rows below it.
_DELIMITERS = ",;\t|"
# Each column's names, in lower case and without spaces or punctuation.
_HEADINGS = {
    "instance_type": ("instancetype", "instance", "type", "instancename"),
    "price": (
        *("price", "usdperhour", "hourly", "hourlyusd", "hourlyprice", "hourlyrate", "priceusd", "priceperhour"),
        *("rate", "usd", "ondemand", "ondemandprice"),
    ),
    "region": ("region", "regioncode", "awsregion"),
    "market": ("market", "capacitytype"),
    "as_of": ("asof", "date", "effectivedate"),
    "currency": ("currency",),
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_MARKETS = {"": "on_demand", "ondemand": "on_demand", "spot": "spot"}
_DOLLAR_SIGNS = re.compile(r"us\$|usd|\$|/ ?h(?:r|our)?$", re.IGNORECASE)
_NUMBER = re.compile(r"\+?(\d{1,9}(\.\d{0,30})?|\.\d{1,30})(e[+-]?\d{1,2})?", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+\.\d*", re.ASCII)
_TIME_OF_DAY = re.compile(r"[ T]\d{1,2}:\d\d.*")
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)
_FORM = "The first row must name the columns: instance_type and price, and if you like region, market and as_of."


@dataclass(frozen=True, slots=True)
class PriceRow:
    line: int
    instance_type: str  # "ml." stays
    hourly: Decimal
    region: str  # empty if the file does not say
    market: str  # "on_demand" or "spot"
    as_of: date | None


@dataclass(frozen=True)
class PriceList:
    rows: tuple[PriceRow, ...]
    ignored_columns: tuple[str, ...]


def read_prices(text: str) -> PriceList:
    """Raises BadInput with the first problems, each naming its line."""
    if len(text) > MAX_CHARACTERS:
        raise TooLarge(f"A price list can have {MAX_CHARACTERS // 2**20} MiB at most. Split it.", "text")
    text = clean(text)
    delimiter, header_line, headings = _header(text)
    columns = [_COLUMN_OF.get(_key(heading)) for heading in headings]
    rows: list[PriceRow] = []
    problems = []
    for line, cells in _records(text, delimiter):
        if line <= header_line or cells == headings or cells[0].startswith("#"):
            continue
        try:
            rows.append(_row(line, columns, cells, delimiter))
        except ValueError as error:
            problems.append(Problem(f"Line {line}: {error}.", "text"))
        if len(problems) == MAX_PROBLEMS:
            break
        if len(rows) > MAX_ROWS:
            raise TooLarge(f"A price list can have {MAX_ROWS:,} rows at most. Split it.", "text")
    if problems or not rows:
        raise BadInput.of(problems or [Problem("The file has a header but no prices.", "text")])
    ignored = [heading for heading, column in zip(headings, columns, strict=True) if heading and not column]
    return PriceList(tuple(rows), tuple(ignored))


def _key(text: str) -> str:
    return re.sub(r"[^a-z]", "", text.lower())


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its line."""
    reader = _reader(f"{text}\n{_END}", delimiter)
    line = 1
    with suppress(csv.Error):
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                break
            if any(trimmed := [cell.strip() for cell in cells]):
                yield line, trimmed
            line = reader.line_num + 1
    raise BadInput(f"Line {line} is not CSV. Look for a quote that is not closed.", "text")


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first row that names both needed columns. Titles may stand above it."""
    for line, row in enumerate(text.split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER], 1):
        for delimiter in _DELIMITERS:
            cells = [cell.strip() for cell in next(_reader(row[:_LONGEST_HEADER], delimiter), [])]
            columns = [_COLUMN_OF[key] for key in map(_key, cells) if key in _COLUMN_OF]
            if {"instance_type", "price"} <= set(columns):
                if twice := [column for column in _HEADINGS if columns.count(column) > 1]:
                    raise BadInput(f"Line {line}: two columns give the {twice[0]}. Keep one.", "text")
                return delimiter, line, cells
    raise BadInput(_FORM, "text")


def _row(line: int, columns: list[str | None], cells: list[str], delimiter: str) -> PriceRow:
    if any(cells[len(columns) :]):
        raise ValueError("it has more cells than the header. Write prices with a decimal point, such as 5.67")
    if delimiter == ",":
        _refuse_split_price(columns, cells[: len(columns)])
    values = defaultdict(str, zip(columns, cells, strict=False))
    if not values["instance_type"]:
        raise ValueError("the instance type is missing")
    if values["currency"].upper() not in ("", "USD", "$"):
        raise ValueError(f"prices must be in US dollars, not {quoted(values['currency'])}")
    market = _MARKETS.get(_key(values["market"]) or values["market"])
    if market is None:
        raise ValueError(f"the market must be on_demand or spot, not {quoted(values['market'])}")
    name, hourly = canonical_name(values["instance_type"]), _price(values["price"], delimiter)
    return PriceRow(line, name, hourly, values["region"].lower(), market, _date(values["as_of"]))


def _refuse_split_price(columns: list[str | None], cells: list[str]) -> None:
    """A decimal comma without quotes puts the cents in the next column, unnoticed if that one is not read."""
    at = columns.index("price")
    if at + 1 < len(cells) and not columns[at + 1] and cells[at].isdigit() and cells[at + 1].isdigit():
        whole, cents = cells[at][:20], cells[at + 1][:20]
        raise ValueError(f"the price can mean {whole} or {whole}.{cents}. Write it with a decimal point")


def _price(cell: str, delimiter: str) -> Decimal:
    digits = _DOLLAR_SIGNS.sub("", cell[:100]).strip()
    if _GROUPED.fullmatch(digits):
        digits = digits.replace(",", "")
    elif delimiter != ";" and _GROUPED.fullmatch(digits + "."):  # semicolons are the mark of decimal commas
        either = f"{digits.replace(',', '.')} or {digits.replace(',', '')}"
        raise ValueError(f"the price {quoted(cell)} can mean {either}. Write the one that you mean")
    digits = digits.replace(",", ".")
    if not _NUMBER.fullmatch(digits) or not LOWEST_PRICE <= Decimal(digits) <= HIGHEST_PRICE:
        found = quoted(cell) if cell else "empty"
        raise ValueError(f"the price must be US dollars an hour, above 0 and up to {HIGHEST_PRICE:,}, not {found}")
    return round(Decimal(digits), PRICE_PLACES)


def _date(cell: str) -> date | None:
    if not cell:
        return None
    readings = set()
    for form in _DATE_FORMATS:
        try:
            readings.add(datetime.strptime(_TIME_OF_DAY.sub("", cell), form).date())
        except ValueError:
            continue
        if form == _DATE_FORMATS[0]:
            break  # the usual case, which nothing else can match
    if len(readings) != 1:
        trouble = "can be read day first or month first" if readings else "is not a date"
        raise ValueError(f"{quoted(cell)} {trouble}. Write it as 2026-03-31")
    return readings.pop()


def import_findings(price_list: PriceList, assumed_region: str | None) -> list[Finding]:
    findings = []
    if assumed_region and (unplaced := sum(not row.region for row in price_list.rows)):
        message = f"{assumed_region} was assumed for {counted(unplaced, 'row')} with no region."
        findings.append(info("price_region_assumed", message))
    if price_list.ignored_columns:
        columns = listed(map(quoted, price_list.ignored_columns[:MOST_COLUMNS_NAMED]))
        findings.append(info("price_columns_ignored", f"These columns were not read: {columns}."))
    return findings
