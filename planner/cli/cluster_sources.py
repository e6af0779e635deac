"""What `nodefit cluster push` sends: kubectl's output or files, with nodes and pods stripped to what sizing needs."""

import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any, cast

import typer

from planner.cli.output import read_file
from planner.formats.cluster_source import source_of
from planner.formats.kubectl.cluster import objects_given, stripped_cluster, with_pod_list
from planner.formats.kubectl.long_lists import shortened
from planner.formats.kubectl.nodes import objects_in
from planner.formats.kubectl.output import without_chatter
from planner.formats.policies.kinds import KINDS
from planner.formats.text import decode
from planner.services.access import Unavailable
from planner.sizing.errors import BadInput

KUBECTL_SECONDS = 900  # a pod list of a large cluster takes minutes
_ABSENT = "the cluster has no such kind"
_CAUSES = {  # in kubectl's words
    _ABSENT: re.compile(r"doesn't have a resource type|\(NotFound\)"),
    "you may not list them": re.compile(r"\(Forbidden\)"),
}
_NOT_ENDED = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"


def kubectl_options(context: str | None, kubeconfig: str | None) -> list[str]:
    return [f"--{name}={value}" for name, value in (("context", context), ("kubeconfig", kubeconfig)) if value]


def from_kubectl(
    context: str | None, kubeconfig: str | None, with_pods: bool, is_quiet: bool = False
) -> dict[str, str]:
    options = kubectl_options(context, kubeconfig)
    nodes = _get("nodes", options, "Check the context and your access.")
    objects = {**objects_given(nodes), **dict(_policies(options, is_quiet))}
    texts = {"text": stripped_cluster(objects)}
    if with_pods:
        pods = _get("pods", ["--all-namespaces", _NOT_ENDED, *options], "With --no-pods, the saved ones stay.")
        texts["pods"] = stripped_cluster(with_pod_list({}, pods))
    return texts


def from_files(file: str, pods: str | None, partitions: str | None) -> dict[str, str]:
    """A Slurm cluster's files go as they are: reading them needs the server's catalogue."""
    if [file, pods, partitions].count("-") > 1:
        raise BadInput("Only one file can come from standard input.")
    text = read_file(file, shortened)
    texts = {"text": stripped_cluster(objects_given(text)) if source_of(text) == "node_list" else text}
    if pods:
        texts["pods"] = stripped_cluster(with_pod_list({}, read_file(pods, shortened)))
    if partitions:
        texts["partitions"] = read_file(partitions)
    return texts


def _policies(options: list[str], is_quiet: bool) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """By kind. One that the cluster lacks has none; one that may not be listed is not known."""
    passed_over: dict[str, list[str]] = {cause: [] for cause in _CAUSES}
    resources = {name: each.resource for name, each in KINDS.items() if each.field != "unread"}
    for kind, resource in {"Namespace": "namespaces", **resources}.items():
        done = kubectl_get(resource, ["--all-namespaces", *options], "Try again.", keeps_errors=True)
        complaint = done.stderr.strip()
        cause = next((cause for cause, words in _CAUSES.items() if words.search(complaint)), None)
        if not done.returncode:
            yield kind, objects_in(without_chatter(done.stdout)).get(kind, [])
        elif cause is None:
            raise Unavailable(f"`kubectl get {resource}` failed, so nothing was sent. {complaint}")
        else:
            passed_over[cause].append(resource.partition(".")[0])
            if cause == _ABSENT:
                yield kind, []
    for cause, kinds in passed_over.items():
        if kinds and not (is_quiet and cause == _ABSENT):
            typer.echo(f"nodefit: passed over, since {cause}: {', '.join(kinds)}.", err=True)


def _get(kind: str, options: list[str], fix: str) -> str:
    """Standard error stays the terminal's, since a credential plugin may prompt there."""
    done = kubectl_get(kind, options, fix)
    if done.returncode:
        raise Unavailable(f"`kubectl get {kind}` failed, so nothing was sent. {fix}")
    return done.stdout


def kubectl_get(
    kind: str, options: list[str], fix: str, keeps_errors: bool = False
) -> "subprocess.CompletedProcess[str]":
    command, late = ["kubectl", "get", kind, "--output=json", *options], threading.Event()
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors if keeps_errors else None)
        except OSError as error:
            message = f"kubectl cannot be run: {error.strerror}. Put it on PATH, or push a file of its output."
            raise Unavailable(message) from None

        def give_up() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(KUBECTL_SECONDS, give_up)
        timer.start()
        try:
            with process:
                output = shortened(cast(IO[bytes], process.stdout))
        finally:
            timer.cancel()
            if late.is_set():
                raise Unavailable(f"`kubectl get {kind}` did not finish in {KUBECTL_SECONDS} seconds. {fix}")
        errors.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, output, decode(errors.read()))
