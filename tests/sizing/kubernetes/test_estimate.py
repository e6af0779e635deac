"""The estimated node against real ones that people published."""

import csv
import statistics
from dataclasses import replace
from pathlib import Path

import pytest

from planner.sizing.kubernetes.cluster.estimate import estimate
from planner.sizing.kubernetes.cluster.model import NodeSetup
from planner.sizing.os_memory import best_os_memory_mib, os_memory_mib
from planner.sizing.quantities import MIB, amount

ROWS = list(csv.DictReader((Path(__file__).parents[2] / "data/nodes.csv").read_text().splitlines()))


def with_figure(column):
    return [pytest.param(row, id=row["instance_type"]) for row in ROWS if row[column]]


def allocatable(hardware, row):
    """Told only whether the node was set up for EFA."""
    return estimate(hardware, hardware.name, NodeSetup(), "EFA" in row["reported_by"]).node.allocatable


def memory_errors(hardware_of):
    return [
        1 - allocatable(hardware_of(row), row)["memory"] / amount("memory", row["allocatable_memory"])
        for row in ROWS
        if row["allocatable_memory"]
    ]


def test_allocatable_memory_is_never_too_high_and_within_2_percent_on_average(catalogue):
    errors = memory_errors(lambda row: catalogue.types[row["instance_type"]])
    print(f"{len(errors)} nodes: {min(errors):.2%} to {max(errors):.2%} low, mean {statistics.mean(errors):.2%}")
    assert min(errors) >= 0
    assert statistics.mean(errors) <= 0.02


def test_the_same_nodes_as_families_never_seen_are_not_overestimated(catalogue):
    errors = memory_errors(lambda row: replace(catalogue.types[row["instance_type"]], name="new.large"))
    print(f"as unseen families: {min(errors):.2%} to {max(errors):.2%} low, mean {statistics.mean(errors):.2%}")
    assert min(errors) >= 0


@pytest.mark.parametrize("row", with_figure("allocatable_cpu"))
def test_allocatable_cpu_is_exact(catalogue, row):
    assert f"{allocatable(catalogue.types[row['instance_type']], row)['cpu']}m" == row["allocatable_cpu"]


@pytest.mark.parametrize("row", with_figure("capacity_memory"))
def test_the_memory_that_the_os_sees_lies_within_the_stated_error(catalogue, row):
    hardware = catalogue.types[row["instance_type"]]
    real = amount("memory", row["capacity_memory"])
    assert os_memory_mib(hardware) * MIB <= real <= best_os_memory_mib(hardware) * MIB


@pytest.mark.parametrize(
    ("name", "setup", "slots"),
    [
        pytest.param("g4dn.xlarge", NodeSetup(), 29, id="addresses bound a small node"),
        pytest.param("p4de.24xlarge", NodeSetup(), 250, id="a node group caps a large one"),
        pytest.param("g5.4xlarge", NodeSetup(), 110, id="and one under 30 vCPUs at 110"),
        pytest.param("p4d.24xlarge", NodeSetup(karpenter=True), 737, id="only the default card counts"),
        pytest.param("ml.g5.xlarge", NodeSetup(), 14, id="HyperPod has one interface"),
        pytest.param("g5.xlarge", NodeSetup(max_pods=110), 110, id="the user's figure wins"),
    ],
)
def test_pod_slots(catalogue, name, setup, slots):
    assert estimate(catalogue.hardware(name), name, setup).node.allocatable["pods"] == slots


@pytest.mark.parametrize(("name", "mib"), [("p4de.24xlarge", 21122), ("p5.48xlarge", 42242)])
def test_huge_pages_equal_those_seen_on_efa_nodes(catalogue, name, mib):
    assert estimate(catalogue.types[name], name, NodeSetup(), True).node.allocatable["hugepages-2Mi"] == mib * MIB
