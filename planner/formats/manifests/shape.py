"""Fields of a pod template that are misspelt, misplaced, repeated or missing."""

import difflib
import re
from collections.abc import Iterator

from planner.formats.manifests.fields import Fields, child, children, items_of_type
from planner.formats.placeholders import fill
from planner.formats.yaml_text import Map, line_of
from planner.sizing.findings import Finding, error, warning
from planner.sizing.wording import quoted

# From the OpenAPI schema that kube-apiserver 1.34 serves; a test compares them.
POD_FIELDS = frozenset(
    """activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks
    ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets
    initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates
    resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates securityContext
    serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds
    tolerations topologySpreadConstraints volumes""".split()  # noqa: SIM905
)
CONTAINER_FIELDS = frozenset(
    """args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe resizePolicy
    resources restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath
    terminationMessagePolicy tty volumeDevices volumeMounts workingDir""".split()  # noqa: SIM905
)
RESOURCES_FIELDS = frozenset(("claims", "limits", "requests"))
_HOMES = {"the pod spec": POD_FIELDS, "a container": CONTAINER_FIELDS, "resources": RESOURCES_FIELDS}
_AFFINITY_FIELDS = frozenset(("nodeAffinity", "podAffinity", "podAntiAffinity"))
_NEWER_POD_FIELDS = frozenset(("workloadRef", "schedulingGroup"))
_CONTAINER_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_MOST_UNKNOWN = 5  # reported for one mapping


def check_shape(spec: Map, fields: Fields, strict: bool) -> None:
    containers = [*children(spec, "initContainers"), *children(spec, "containers")]
    if not spec.get("containers"):
        message = "The pod has no containers, which the API server refuses."
        fields.findings.append(error("no_containers", message, "Add one under containers.", line=spec.line))
    for owner in (spec, *containers):
        resources = child(owner, "resources")
        fields.findings += unknown_fields(resources, RESOURCES_FIELDS, "resources")
        for mapping in (owner, resources, child(resources, "requests"), child(resources, "limits")):
            fields.findings += _repeated(mapping)
    if not strict:
        return
    fields.findings += unknown_fields(spec, POD_FIELDS | _NEWER_POD_FIELDS, "a pod spec")
    fields.findings += unknown_fields(child(spec, "affinity"), _AFFINITY_FIELDS, "affinity")
    names: set[str] = set()
    for container in containers:
        fields.findings += unknown_fields(container, CONTAINER_FIELDS, "a container")
        name = fields.label(container, "name")
        if name and name in names:
            message = f"Two containers are named {quoted(name)}, which the API server refuses."
            fields.findings.append(error("duplicate_container", message, "Rename one.", line=container.line))
        names.add(name)
        check_name(container, fields, _CONTAINER_NAME)
        fields.findings += _unquoted_values(container)
        for key in ("name", "image"):
            if not container.get(key):
                fields.malformed(f"a container has no {key}", f"Add its {key}.", container.line)


def check_name(owner: Map, fields: Fields, form: re.Pattern[str] = _OBJECT_NAME) -> None:
    name = fill(fields.label(owner, "name"), {})
    if name.text and not name.missing and not form.fullmatch(name.text):
        message = f"The API server refuses the name {quoted(name.text)}."
        fix = "Use lower-case letters, digits and hyphens, at most 63."
        fields.findings.append(error("invalid_name", message, fix, line=line_of(owner, "name")))


def _unquoted_values(container: Map) -> Iterator[Finding]:
    """Numbers and booleans where the API takes only text."""
    variables = items_of_type(container, "env", Map)
    lines = [line_of(each, "value") for each in variables if isinstance(each.get("value"), int | float)]
    lines += [line_of(container, key) for key in ("command", "args") if items_of_type(container, key, int | float)]
    return map(needs_quotes, lines[:_MOST_UNKNOWN])


def needs_quotes(line: int | None) -> Finding:
    message = "YAML reads a value here as a number or boolean, and the API server takes only text."
    return error("value_needs_quotes", message, "Put it in quotes.", line=line)


def unknown_fields(mapping: Map, known: frozenset[str], where: str) -> Iterator[Finding]:
    for key in [key for key in mapping if key not in known][:_MOST_UNKNOWN]:
        if not fill(key, {}).names:
            message = f"{quoted(key)} is not a field of {where}, so kubectl refuses it."
            yield error("unknown_field", message, _field_fix(key, known), line=line_of(mapping, key))


def _field_fix(key: str, known: frozenset[str]) -> str:
    if known is RESOURCES_FIELDS and ("/" in key or key in ("cpu", "memory")):
        return "Indent it under requests or limits."
    for home, names in _HOMES.items():
        if key in names:
            return f"It belongs to {home}. Check its indentation."
    near = difflib.get_close_matches(key[:60], sorted(known), 1)
    return f"Did you mean {near[0]}?" if near else "Remove it, or check its indentation."


def _repeated(mapping: Map) -> Iterator[Finding]:
    for key in mapping.repeated[:_MOST_UNKNOWN]:
        message = f"{quoted(key)} is written twice. Only this, the last one, counts."
        yield warning("repeated_field", message, "Merge the two.", line=line_of(mapping, key))
