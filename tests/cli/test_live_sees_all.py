"""`--live` sees what sbatch sees, as an ordinary user on each real release."""

import json

import pytest

from planner.sizing.slurm.request.job import RELEASES
from tests.oracles.slurm_accounting import AccountingOracle
from tests.oracles.slurm_cases import root_of
from tests.servers import wait_for
from tests.sizing.slurm.one_site import script

pytestmark = pytest.mark.oracle
ACCOUNTS = ["add account a", "add user alice account=a"]
NODES = "NodeName=n[1-6] CPUs=4 RealMemory=1000 State=CLOUD"
TOPOLOGIES = """\
- {topology: open, cluster_default: %s, flat: true}
- topology: racks
  cluster_default: %s
  tree: {switches: [{switch: a, nodes: "n[1-2]"}, {switch: b, nodes: "n[3-6]"}]}
"""


class WithTopologyYaml(AccountingOracle):
    topologies = ""

    def _write_files(self, port):
        super()._write_files(port)
        (self._dir / "topology.yaml").write_text(self.topologies)


def live(nodefit, slurm, text):
    done = nodefit("check", "--live", "--user=alice", "--json", stdin=text, env=slurm.environment_of("alice"))
    return json.loads(done.stdout)


@pytest.mark.parametrize("release", RELEASES)
def test_a_hidden_partition_and_a_job_of_two_parts(nodefit, slurm_database, release):
    conf = [NODES, "PartitionName=open Nodes=n[1-4] Default=YES", "PartitionName=hidden Nodes=n[5-6] Hidden=YES"]
    conf.append("SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1")
    with AccountingOracle(slurm_database, ACCOUNTS, conf, root=root_of(release)) as slurm:
        slurm.power_up()
        text = script("-phidden -N2")
        assert live(nodefit, slurm, text)["summary"].startswith("Starts now.")
        assert slurm.try_job("alice", text)["outcome"] == "starts"
        two_parts = script("-N1 -c4 hetjob -N3 -c2")
        assert live(nodefit, slurm, two_parts)["summary"].startswith("Starts now.")
        assert live(nodefit, slurm, script("-N2 -c4 hetjob -N3 -c2"))["fits"] is None
        assert not slurm.send("alice", two_parts).returncode
        wait_for(lambda: len(set(slurm.run("squeue", "-h", "-tCF,R", "-o%N").stdout.split())) == 2, "both parts")


@pytest.mark.parametrize("is_default", [True, False], ids=["the cluster's default", "a partition's own"])
def test_topology_yaml(nodefit, slurm_database, is_default):
    names = ("", " Topology=open") if is_default else (" Topology=racks", "")
    conf = [
        NODES,
        f"PartitionName=racked Nodes=n[1-6] Default=YES{names[0]}",
        f"PartitionName=flat Nodes=n[1-6]{names[1]}",
    ]
    slurm = WithTopologyYaml(slurm_database, ACCOUNTS, conf, root=root_of(RELEASES[-1]))
    slurm.topologies = TOPOLOGIES % (str(not is_default).lower(), str(is_default).lower())
    with slurm:
        slurm.power_up()
        for options, starts in (("-N4", True), ("-N5", False), ("-N5 -pflat", True)):
            assert (slurm.try_job("alice", script(options))["outcome"] == "starts") is starts
            assert live(nodefit, slurm, script(options))["fits"] is starts
