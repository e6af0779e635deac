"""Importing an admin's own prices: negotiated rates, and those of ml.* types. The page lets only staff in."""

from django.utils import timezone
from pydantic import Field

from planner.catalogue import store, writes
from planner.catalogue.models import OwnPrice
from planner.formats.prices_csv import MAX_PROBLEMS, PriceRow, import_findings, read_prices
from planner.services.access import Caller
from planner.services.questions import Answer, Name, Question
from planner.sizing.catalogue import Catalogue, unknown_region
from planner.sizing.errors import BadInput, Problem
from planner.sizing.hardware import ec2_name
from planner.sizing.wording import counted, listed

_KEY = ("region", "instance_type", "market")


class PriceImportQuestion(Question):
    text: str = Field(
        title="The CSV",
        description="CSV with the columns instance_type and price, and optionally region, market, as_of.",
    )
    region: Name | None = Field(None, title="Region, for rows that name none", description="For rows that name none.")


class PriceImportAnswer(Answer):
    summary: str
    imported: int
    replaced: int = Field(description="Of those imported, how many took the place of an earlier import.")


def import_prices(question: PriceImportQuestion, caller: Caller) -> PriceImportAnswer:
    """Stores every row, or raises BadInput and stores none."""
    catalogue = store.current(question.region)
    price_list = read_prices(question.text)
    prices = _own_prices(price_list.rows, catalogue)
    with writes.writing():
        before = OwnPrice.objects.count()
        OwnPrice.objects.bulk_create(
            prices, update_conflicts=True, unique_fields=_KEY, update_fields=["hourly", "as_of"]
        )
        replaced = before + len(prices) - OwnPrice.objects.count()
    findings = import_findings(price_list, None if question.region else catalogue.status.region)
    summary = f"Imported {counted(len(prices), 'price')} for {listed(sorted({price.region for price in prices}))}"
    summary += f", replacing {replaced}." if replaced else "."
    return PriceImportAnswer(summary=summary, imported=len(prices), replaced=replaced, findings=tuple(findings))


def _own_prices(rows: tuple[PriceRow, ...], catalogue: Catalogue) -> list[OwnPrice]:
    """Rows that name no region are for the catalogue's."""
    regions, today = store.regions(), timezone.localdate()
    kept: dict[tuple[str, str, str], PriceRow] = {}
    problems = []
    for row in rows:
        region = row.region or catalogue.status.region
        first = kept.setdefault((region, row.instance_type, row.market), row)
        if region not in regions:
            fault = str(unknown_region(region, regions))
        elif ec2_name(row.instance_type) not in catalogue.types:
            fault = catalogue.unknown_type_message(row.instance_type)
        elif first.hourly != row.hourly:
            fault = f"Line {first.line} gives {row.instance_type} another price. Keep one."
        else:
            continue
        problems.append(Problem(f"Line {row.line}: {fault}", "text"))
        if len(problems) == MAX_PROBLEMS:
            break
    if problems:
        raise BadInput.of(problems)
    return [
        OwnPrice(region=region, instance_type=name, market=market, hourly=row.hourly, as_of=row.as_of or today)
        for (region, name, market), row in kept.items()
    ]
