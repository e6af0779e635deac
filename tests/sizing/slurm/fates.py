"""Holds Nodefit's answer about a job against what a real controller did with it."""

from collections import Counter

from planner.services.access import ANONYMOUS
from planner.services.checks.files import check
from planner.services.checks.question import CheckQuestion
from tests.oracles.slurm_cases import in_threads, root_of
from tests.oracles.slurm_sites import measure

# These hold a job back on the emptied cluster too, until an admin acts or a date comes.
OUTLAST_JOBS = {"slurm_partition_down", "slurm_nodes_unavailable", "slurm_reservation_waits"}
OUTCOMES = {"refused": "refused", "starts_now": "starts", "waits": "pending", "never": "pending"}
SITES_AT_ONCE = 24


def fates_of(sites, release, recording, request):
    """For each job: its script, its user, what the commands showed, and what became of it."""

    def measured():
        database, root = request.getfixturevalue("slurm_database"), root_of(release)
        return in_threads(lambda site: measure(site, database, root), sites, SITES_AT_ONCE)

    for site, real in zip(sites, recording.verdicts(sites, measured), strict=True):
        for (user, script), fate in zip(site.jobs, real["jobs"], strict=True):
            yield script, user, "\n".join([*real["shown"].values(), real["groups"][user]]), fate


def answer_for(text, **fields):
    return check(CheckQuestion.read({"text": text, **fields}), ANONYMOUS)


def verdict_of(answer):
    """One of OUTCOMES, or None."""
    placement = answer.workloads[0].placement
    return "refused" if answer.gates["accepted"].state == "fails" else placement and placement.state


def fault_in(answer, real):
    """In words, or empty. Even with no verdict, `fits` must not be wrong."""
    verdict, (job,) = verdict_of(answer), answer.workloads
    ever_starts = real["outcome"] == "starts" or real.get("when_empty")
    is_held = any(each.code in OUTLAST_JOBS for each in answer.findings)
    may_be_held = any(each.code == "slurm_may_wait" and "reservation" in each.message for each in answer.findings)
    if verdict and OUTCOMES[verdict] != real["outcome"]:
        return f"said {verdict}"
    if answer.fits is False and ever_starts:
        return "said that it never starts"
    if answer.fits and not ever_starts and not ((is_held or may_be_held) and real["outcome"] == "pending"):
        return "said that it fits"
    if is_held and ever_starts:
        return "said that it waits for more than other jobs"
    if verdict == "starts_now":
        ours = Counter((each.cpus, each.memory_mib or 0, each.gpus) for each in job.allocation.per_node)
        if ours != Counter((each["cpus"], each["memory_mib"], each["gpus"]) for each in real["allocation"]):
            return f"said that it gets {dict(ours)}"
    return ""


def has_same_reason(answer, real):
    """squeue may add a user's id or the names of nodes, and scontrol joins words with underscores."""
    ours = answer.workloads[0].placement.reason
    return bool(ours) and ours.replace("_", " ") in real["reason"].replace("_", " ")


class Tally:
    def __init__(self):
        self.counts, self.wrong = Counter(), []

    def add(self, script, user, inventory, real):
        answer = answer_for(script, user=user, inventory=inventory)
        verdict, fault = verdict_of(answer), fault_in(answer, real)
        self.counts.update({"jobs": 1, "verdicts": bool(verdict), verdict or "none": 1})
        if real["outcome"] == "pending" and verdict and not fault:
            self.counts["same_reason"] += has_same_reason(answer, real)
            self._add_explanation(answer_for(real["show_job"], inventory=inventory), real)
        if fault:
            self.wrong.append(f"{fault}: {answer.summary}\n{user}: {script}{real}")

    def _add_explanation(self, answer, real):
        """Of `scontrol show job`. Waiting helps a job that starts on the emptied cluster, or with its reservation."""
        pending = answer.workloads[0].pending
        helps = real["when_empty"] or (pending.waiting_helps and "reservation" in pending.cause)
        self.counts["why_open" if pending.waiting_helps is None else "why_told"] += 1
        if pending.waiting_helps not in (None, helps):
            self.wrong.append(f"explained wrongly: {pending}\n{real}")


def tally_of(fates):
    tally = Tally()
    for each in fates:
        tally.add(*each)
    return tally
