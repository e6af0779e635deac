"""Importing an admin's own prices: negotiated rates, and those of ml.* types. The page lets only staff in."""

from pydantic import Field

from planner.catalogue import own_prices, store
from planner.formats.prices_csv import import_findings, read_prices
from planner.services.access import Caller
from planner.services.questions import Answer, Name, Question
from planner.sizing.wording import counted, listed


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
    done = own_prices.import_rows(price_list.rows, catalogue)
    findings = import_findings(price_list, None if question.region else catalogue.status.region)
    summary = f"Imported {counted(len(done.prices), 'price')} for {listed(sorted({p.region for p in done.prices}))}"
    summary += f", replacing {done.replaced}." if done.replaced else "."
    return PriceImportAnswer(
        summary=summary, imported=len(done.prices), replaced=done.replaced, findings=tuple(findings)
    )
