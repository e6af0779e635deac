"""What is said of a whole record of use: its headline, and what was assumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from planner.sizing.findings import Finding, info, warning
from planner.sizing.usage.advice import Advice, Adviser
from planner.sizing.usage.savings import LEAST_PERIOD_HOURS, MONTH_HOURS, Waste
from planner.sizing.wording import counted, named, quoted


def headline(waste: Waste, saving: Decimal, listed: Sequence[Advice]) -> str:
    measured = waste.accelerator_hours - waste.unmeasured_accelerator_hours
    if measured > 0:
        cost = f", which cost ${waste.idle_cost:,.2f}" if waste.idle_cost else ""
        first = f"{waste.idle_accelerator_hours:,.1f} of {measured:,.1f} measured GPU-hours were idle{cost}."
    else:
        first = "No GPU's use was measured."
    if not (advised := sum(each.recommended is not None for each in listed)):
        return f"{first} There is too little history for a recommendation."
    saves = f", which would save ${saving:,.0f} a month" if saving >= 1 else ""
    return f"{first} {counted(advised, 'workload has', 'workloads have')} a recommendation{saves}."


def assumptions(adviser: Adviser, listed: Sequence[Advice], waste: Waste, workloads: int) -> Iterator[Finding]:
    catalogue, fix = adviser.types.catalogue, "Give instance_type, or a saved cluster."
    if unknown := [each.name for each in listed if not each.on]:
        message = f"Nothing tells the instance type of {named(unknown)}, so no cost or saving is given there."
        yield warning("usage_type_unknown", message, fix)
    if assumed := sorted({each.on.name for each in listed if each.on and each.on.is_assumed}):
        message = f"Some runs name only their GPU. The cheapest type that has it was assumed: {named(assumed)}."
        yield info("usage_assumed", message, fix)
    prices = {each.on.name: catalogue.prices_of(each.on.name).best for each in listed if each.on}
    for name, price in prices.items():
        if not price or price.stand_in:
            instead = f"so {price.stand_in} is used" if price else "so its cost is left out"
            message = f"No price of {name} is known in {catalogue.status.region}, {instead}."
            yield info("price_unknown", message, "An admin can refresh the catalogue or import prices.")
    if 0 < waste.unmeasured_accelerator_hours < waste.accelerator_hours:
        message = f"{waste.unmeasured_accelerator_hours:,.1f} accelerator-hours have no figures, and count as not idle."
        yield info("usage_not_measured", message)
    if workloads > len(listed):
        message = f"The dearest {len(listed)} of {workloads:,} workloads are listed. The idle totals count them all."
        yield info("usage_workloads_left_out", message, "Give the jobs of fewer users, or of fewer days.")
    yield info("usage_assumed", " ".join(_method(adviser)))


def _method(adviser: Adviser) -> Iterator[str]:
    yield f"Costs are on-demand prices in {adviser.types.catalogue.status.region}, shared equally by a node's GPUs."
    if adviser.measured.platform == "slurm":
        yield "Slurm keeps only a GPU's busiest sample, so the true idle time is longer."
        yield f"Slurm is taken {'' if adviser.schedules_memory else 'not '}to schedule memory."
    if not adviser.period:
        yield "The runs have no start times, so they are taken for one month's."
    else:
        yield f"Savings scale the record's {adviser.period:,.0f} hours to a month of {MONTH_HOURS}."
        if adviser.period < LEAST_PERIOD_HOURS:
            yield "The runs of a job are taken for a week's."
    yield "A saving counts only where more of a job fits on a node, and assumes that what it frees is used or given up."


@dataclass(frozen=True, slots=True)
class Applied:
    advice: Advice
    line: int | None
    kept: int  # accelerators, where the file's were left as they were

    def finding(self, headline: str) -> Finding:
        advice, wanted = self.advice, self.advice.recommended and self.advice.recommended.accelerators
        message = f"The corrected file is sized from the runs of {quoted(advice.name)}, and was checked: {headline}"
        if self.kept > (wanted or 0):
            fix = f"Its tasks or its command count on {counted(self.kept, 'GPU')}, so cut those to {wanted} by hand."
            return info("usage_applied", message, fix, line=self.line)
        saves = f" That saves ${advice.monthly_saving:,.0f} a month." if advice.monthly_saving else ""
        fix = "With fewer GPUs, see that its batch is still what you want." if wanted and not self.kept else ""
        return info("usage_applied", message + saves, fix, line=self.line)


def not_applied(why: str, fix: str, line: int | None = None) -> Finding:
    return warning("usage_not_applied", f"The file was not sized from its runs. {why}", fix, line=line)


def no_runs(name: str, owner: str | None, known: Sequence[str], line: int | None) -> Finding:
    """In a repository most files have none, so this must not fail --strict."""
    what = f"no run of {quoted(name)}{f' by {quoted(owner)}' * bool(owner)}" if name else "no way to tell its runs"
    names = named([quoted(each) for each in dict.fromkeys(known)])
    fix = f"It has {names}. Name the right one as usage_workload."
    return info("usage_not_applied", f"The record of use has {what}.", fix, line=line)


def other_kind(wanted: str) -> Finding:
    return info("usage_not_applied", f"The record of use is for {wanted}, so it was not used.")


def several_owners(name: str, owners: Sequence[str], platform: str, line: int | None) -> Finding:
    why = f"{quoted(name)} was run by {named([quoted(each) for each in owners])}."
    return not_applied(why, f"Give the {'user' if platform == 'slurm' else 'namespace'}.", line)


def other_size(name: str, held: int, asked: int, line: int | None) -> Finding:
    why = f"The runs of {quoted(name)} held {counted(held, 'accelerator')}, and it now asks for {asked}."
    return not_applied(why, "Look again once it has run with those.", line)
