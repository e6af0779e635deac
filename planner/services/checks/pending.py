"""Why is this job pending?"""

from planner.formats.scontrol.jobs import read_jobs
from planner.services.access import Caller
from planner.services.checks.question import Checked, CheckQuestion
from planner.services.checks.sbatch import site_and_releases
from planner.services.gates import gate_answers
from planner.services.plans.job_answer import SlurmJobAnswer
from planner.sizing.catalogue import Catalogue
from planner.sizing.gates import Gates, fits, worst_of
from planner.sizing.slurm.cluster.site import SlurmSite
from planner.sizing.slurm.placing.occupancy import SlurmPlacement
from planner.sizing.slurm.request.job import Release
from planner.sizing.slurm.verdict.judging import submitted_with_offer
from planner.sizing.slurm.verdict.pending import (
    MAX_JOBS,
    Queued,
    explained,
    left_out,
    summary_of,
    summary_of_several,
    with_own_memory,
)


def check_pending(question: CheckQuestion, caller: Caller) -> Checked[SlurmJobAnswer]:
    shown = read_jobs(question.text)
    jobs = [each for each in shown if each.state == "PENDING"] or shown
    given, releases, _ = site_and_releases(question, caller)
    site = given.site if given.site and given.site.cluster.partitions else None
    answers = [_answer(each, site, releases, given.catalogue) for each in jobs[:MAX_JOBS]]
    gates = worst_of(gates for _, gates in answers)
    headline = summary_of_several([answer.pending for answer, _ in answers if answer.pending])
    return Checked(
        fits(gates),
        tuple(answer for answer, _ in answers),
        left_out(len(jobs)),
        gates=gates,
        headline=answers[0][0].summary if len(answers) == 1 else headline,
        catalogue=given.catalogue.status,
        cluster=given.observed_for(name for each in jobs for name in each.job.partitions),
    )


def _answer(
    queued: Queued, site: SlurmSite | None, releases: tuple[Release, ...], catalogue: Catalogue
) -> tuple[SlurmJobAnswer, Gates]:
    queued = with_own_memory(queued, site.snapshot, releases) if site else queued
    is_pending = queued.state == "PENDING"
    submitted, offer = (
        submitted_with_offer(site.as_user(queued.user), queued.job, releases) if site and is_pending else (None, None)
    )
    pending, gates, findings = explained(queued, submitted, site.snapshot if site else None)
    ready = submitted.nodes_ready or 0 if submitted else 0
    placement = SlurmPlacement("never" if pending.waiting_helps is False else "waits", ready, queued.reason)
    answer = SlurmJobAnswer(
        fits=fits(gates),
        summary=summary_of(pending),
        partition=",".join(queued.job.partitions) or None,
        placement=placement if is_pending else None,
        pending=pending,
        nearest=offer.options if offer else None,
        gates=gate_answers(gates),
        catalogue=catalogue.status,
        findings=findings,
    )
    return answer, gates
