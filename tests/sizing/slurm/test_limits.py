"""Each rule of a site by name, with the words that tell it. A real controller confirms every row."""

from dataclasses import replace
from itertools import chain

import pytest

from planner.sizing.slurm.request.job import RELEASES
from tests.sizing.slurm.fates import answer_for, fates_of, fault_in, has_same_reason, verdict_of
from tests.sizing.slurm.one_site import SITE, script

pytestmark = pytest.mark.usefixtures("bundled_catalogue")
SMALL = "--gres=gpu:1 -c4 --mem=8G"
RULES = {  # the user, options, verdict, code and words
    "a job within its limits starts": ("alice", "--gres=gpu:4 -c3 --mem=8G", "starts_now", "limits_checked", "nlp"),
    "use counts against a limit": ("alice", "--gres=gpu:8", "waits", "limit_waits", "12 GPUs (MaxTRESPU), with 8 GPUs"),
    "over it alone, a job waits for ever": ("bob", "-N2 --gres=gpu:8", "never", "limit_never", "counts as 16 GPUs"),
    "a whole node is charged in full": ("bob", "-qdebug --exclusive", "never", "limit_never", "charged all"),
    "DenyOnLimit refuses": ("bob", "-qdebug --gres=gpu:8", "refused", "limit_refuses", "QOSMaxGRESPerJob"),
    "so it does for time": ("bob", f"-qdebug -t90 {SMALL}", "refused", "limit_refuses", "01:00:00 (MaxWall)"),
    "MaxSubmit counts throttled tasks": ("bob", f"-qhigh -a1-5%1 {SMALL}", "refused", "limit_refuses", "as 5 jobs"),
    "an account's limit binds its users": ("carol", "-c98 --mem=8G", "never", "limit_never", "account vision allows"),
    "another's account": ("bob", f"-Aads {SMALL}", "refused", "account_invalid", "passes with `--account=nlp`"),
    "a user with no account": ("erin", SMALL, "refused", "account_invalid", "has no account"),
    "a QOS that is not the user's": (
        "carol",
        f"-qhigh {SMALL}",
        "refused",
        "qos_invalid",
        "passes with `--qos=normal`",
    ),
    "AllowAccounts": ("bob", f"-pads -N2 {SMALL}", "never", "partition_denied", "only the account ads"),
    "AllowGroups": ("dave", f"-pml {SMALL}", "refused", "partition_denied", "dave is in none"),
    "MinNodes": ("dave", f"-pads -N1 {SMALL}", "never", "too_few_nodes", "2 nodes or more"),
    "MaxTime": ("dave", f"-t3-0 {SMALL}", "never", "time_limit", "--time=2-00:00:00"),
    "a partition that is down queues": ("bob", f"-pml {SMALL}", "waits", "partition_down", "ml is down"),
    "an inactive one refuses": ("bob", f"-pold {SMALL}", "refused", "partition_closed", "State=INACTIVE"),
    "busy nodes": ("dave", "-qhigh -N2 --exclusive", "waits", "waits", "lie together"),
    "a drained node": ("dave", f"-N4 {SMALL}", "waits", "nodes_unavailable", "gpu-4 is drained (Xid-79)"),
    "a reserved node": ("bob", f"-wgpu-6 {SMALL}", "waits", "nodes_unavailable", "reserved for launch"),
    "one's own reservation": ("dave", f"--reservation=launch {SMALL}", "starts_now", "room_now", "had room"),
    "another's": ("bob", f"--reservation=launch {SMALL}", "refused", "reservation_invalid", "the account ads"),
    "one that is to come": ("alice", f"--reservation=demo -t30 {SMALL}", "waits", "reservation_waits", "starts on"),
    "switches with no common parent": ("dave", f"-N5 {SMALL}", "refused", "topology_unfit", "under one switch"),
    "too many excluded": ("dave", f"-N2 -xgpu-[1-5] {SMALL}", "refused", "too_many_nodes", "--exclude leaves it 1"),
    "a node that is not there": ("dave", f"-wgpu-9 {SMALL}", "refused", "node_unknown", "no such node"),
    "an array's throttle": ("dave", f"-a1-9%2 {SMALL}", "starts_now", "room_now", "had room"),
}
COPIES = 5  # of the site, which share the jobs between them


def test_each_rule_holds_and_is_told_with_its_numbers(recording, request):
    rules = [list(RULES.items())[first::COPIES] for first in range(COPIES)]
    sites = [replace(SITE, jobs=[(user, script(options)) for _, (user, options, *_) in own]) for own in rules]
    fates = fates_of(sites, RELEASES[0], recording, request)
    for (rule, expected), (text, _, inventory, fate) in zip(chain(*rules), fates, strict=True):
        _, options, verdict, code, words = expected
        answer = answer_for(text, inventory=inventory)
        said = {each.code: f"{each.message} {each.fix}" for each in answer.findings}
        assert (fault_in(answer, fate), verdict_of(answer)) == ("", verdict), (rule, answer.summary, fate)
        assert words in said.get(f"slurm_{code}", ""), (rule, said)
        assert fate["outcome"] != "pending" or has_same_reason(answer, fate), (rule, answer.workloads[0], fate)
        assert "-a1" not in options or fate.get("tasks") == getattr(answer.workloads[0].placement, "tasks_now", None)
