"""What a manifest gives a program that loads a model: a volume for it, and the Hub's token."""

from collections.abc import Iterator, Sequence

from planner.formats.command_secrets import secret_findings, secret_name
from planner.formats.submit.submission import JobToWrite
from planner.formats.submit.yaml_out import Data
from planner.sizing.findings import Finding, info, warning
from planner.sizing.llm.hosting import WEIGHTS_FOLDER, disk_bytes, downloads
from planner.sizing.quantities import GIB
from planner.sizing.wording import quoted

_TOKEN = "HF_TOKEN"


def with_weights(job: JobToWrite, template: Data, own: Sequence[Data] = ()) -> None:
    """Changes a pod template. `own` are more variables."""
    assert job.hosting
    hosting, spec = job.hosting, template["spec"]
    container = spec["containers"][0]
    added = [*[{"name": "HF_HOME", "value": WEIGHTS_FOLDER}] * (hosting.folder == WEIGHTS_FOLDER), *own]
    if hosting.token != "none":
        secret = {"name": secret_name(job.name), "key": _TOKEN, "optional": hosting.token == "optional" or None}
        added.append({"name": _TOKEN, "valueFrom": {"secretKeyRef": secret}})
    given = {each["name"] for each in container["env"] or ()}
    container["env"] = [*(container["env"] or ()), *(each for each in added if each["name"] not in given)] or None
    if hosting.folder:
        source = {"persistentVolumeClaim": {"claimName": hosting.claim}} if hosting.claim else {"emptyDir": {}}
        spec["volumes"].append({"name": "weights", **source})
        container["volumeMounts"].append({"name": "weights", "mountPath": hosting.folder})


def pass_through_mpirun(job: JobToWrite, roles: Data) -> None:
    """mpirun hands its ranks only the variables that it is told to."""
    worker, launcher = (roles[each]["template"]["spec"]["containers"][0] for each in ("Worker", "Launcher"))
    launcher["env"] = [each for each in worker["env"] or () if each["name"] not in job.variables] or None
    launcher["command"][1:1] = [word for each in launcher["env"] or () for word in ("-x", each["name"])]


def weights_notes(job: JobToWrite) -> Iterator[Finding]:
    assert job.hosting
    hosting, name = job.hosting, job.hosting.program.text("model") or ""
    if hosting.claim:
        room = f" of {(disk_bytes(hosting.weights) if job.serves else hosting.stored) // GIB}Gi or more" * bool(
            hosting.weights
        )
        holds = "" if downloads(hosting.program) else ", with the model's files at its top"
        modes = "ReadWriteMany" + " or ReadOnlyMany" * job.serves
        shared = f" It must be {modes}, since several pods mount it." * (job.replicas > 1)
        yield info("weights_volume_assumed", f"Assumed: the claim {quoted(hosting.claim)}{room} exists{holds}.{shared}")
    elif not downloads(hosting.program) and name.startswith("/"):
        message = f"Nothing is mounted at {quoted(name)}. Assumed: the image holds the model."
        yield warning("weights_volume_assumed", message, "If a claim holds it, give weights_claim.")
    if hosting.token == "needed":
        gated = f"{quoted(name)} is gated, so the pod reads {_TOKEN} from a Secret. Accept its terms on the Hub first."
        for each in secret_findings(f"${_TOKEN} {job.command}", job.name, job.namespace):
            yield warning(each.code, gated, each.fix)
    else:
        yield from secret_findings(job.command, job.name, job.namespace)
