"""The corrected script: edited, read again and judged again, so that what is offered is known to start."""

import re
from collections.abc import Callable

from planner.formats.sbatch.edits import repaired, with_options
from planner.formats.sbatch.script import Script
from planner.sizing.errors import TooLarge
from planner.sizing.findings import has_error
from planner.sizing.slurm.request.job import Options
from planner.sizing.slurm.verdict.judging import JudgedJob
from planner.sizing.slurm.verdict.nearest import Nearest

_COUNTING_OPTIONS = frozenset(("nodes", "gres", "gpus", "gpus-per-node", "ntasks", "ntasks-per-node", "array"))
# A script whose commands count its processes or nodes themselves would break on fewer.
_COUNTS_ITSELF = re.compile(
    r"(?im)^[^#\n]{0,999}?"
    r"(?:nproc|nnodes|(?:num|n)[_-]?(?:proc|gpu|node|mach)|gpus?[_-]per|world|parallel|devices|-np?\b)"
    r"[\w-]{0,40}[= \"']{1,3}\d"
)
MAX_ROUNDS = 3  # of corrections: settling a job's form can bring a trap to light
Read = Callable[[str], Script]
JudgeText = Callable[[str], JudgedJob]  # of a script with one component


def corrected_script(script: Script, read: Read, judge: JudgeText) -> str:
    """Beyond spelling, a correction is kept only if the job then starts."""
    text = repaired(script, with_ignored=False)
    if len(script.components) > 1:
        return text
    try:
        moved_up = script.header.ignored and _improved(repaired(script), read, judge)
        return moved_up or _improved(text, read, judge) or text
    except TooLarge:  # the script is at a limit, and a correction would add a line
        return text


def _improved(text: str, read: Read, judge: JudgeText) -> str | None:
    """The text with the options that its findings call for; None if it would be refused."""
    best = None
    for _ in range(MAX_ROUNDS):
        text = repaired(read(text), with_ignored=False)  # a line that was moved up is read for the first time
        script = read(text)
        if has_error(script.header.findings):
            break
        judged = judge(text)
        if (fits := judged.fits_on_slurm) or (best is None and fits is None):
            best = text
        corrections = judged.corrections or _within_limits(judged.offer, text)
        if not corrections:
            break
        text = with_options(script, corrections)
    return best


def counts_itself(text: str) -> bool:
    return bool(_COUNTS_ITSELF.search(text))


def _within_limits(offer: Nearest | None, text: str) -> Options:
    if offer is None:
        return {}
    breaks = _COUNTING_OPTIONS & offer.resized.keys() and counts_itself(text)
    return offer.resized if offer.resized and not breaks else next(iter(offer.swaps), {})
