"""Files as people keep, save and template them."""

import codecs
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import nodefit
from planner.formats.text import decode
from planner.services.access import ANONYMOUS
from planner.services.checks.manifest import check_manifest
from planner.services.checks.question import CheckQuestion
from planner.sizing.errors import BadInput, TooLarge
from tests.conftest import ROOT
from tests.manifests import test_kinds
from tests.manifests.samples import (
    GPU,
    TYPE,
    as_text,
    case,
    codes,
    container,
    deployment,
    findings,
    line_text,
    listing,
    node,
    pod,
    resource,
    said,
    template,
)
from tests.oracles.random_pods import make_case

G5 = {"instance_type": "g5.12xlarge"}
CLEAN = "# Zoë's job\n" + (ROOT / "examples/oversized-job.yaml").read_text()
WINDOWS = CLEAN.replace("\n", "\r\n")
SAVED = {
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "Windows line ends": WINDOWS.encode(),
    "UTF-16 from PowerShell": codecs.BOM_UTF16_LE + WINDOWS.encode("utf-16-le"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "Windows-1252": WINDOWS.encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_file_saved_another_way_reads_like_the_clean_one(check, data):
    clean, other = check(CLEAN), check(decode(data))
    assert other.workloads == clean.workloads
    assert other.fixed_text.splitlines() == clean.fixed_text.splitlines()
    assert ("\r\n" in other.fixed_text) == ("\r\n" in decode(data))


def test_a_markdown_fence_is_ignored_and_lines_keep_their_numbers(check):
    text = f"```yaml\n{CLEAN}```\n"
    assert line_text(check(text), "invalid_quantity", text) == "memory: 160GB"


SERVICE = resource("Service", {"ports": [{"port": 80}]}, api="v1")
TWO = [pod({"cpu": 1}, name="first"), SERVICE, deployment(2, template({"cpu": 2}), name="second")]
KEPT = {
    "documents, some empty": "---\n# nothing\n---\n" + as_text(*TWO) + "---\n",
    "a List": as_text(listing(TWO)),
    "a bare list": as_text(TWO),
    "JSON": json.dumps(listing(TWO)),
    "JSON with tabs and an emoji": json.dumps({**listing(TWO), "metadata": {"note": "🚀"}}, indent="\t"),
    "JSON objects in a row": "\n".join(json.dumps(each, indent=2) for each in TWO),
    "JSON lines": "\n".join(json.dumps(each) for each in TWO),
    "flow maps": yaml.safe_dump_all(TWO, default_flow_style=True),
}


@pytest.mark.parametrize("text", KEPT.values(), ids=KEPT)
def test_workloads_are_found_among_unrelated_objects(check, text):
    assert [(each.name, each.requests) for each in check(text, **G5).workloads] == [
        ("first", {"cpu": "1"}),
        ("second", {"cpu": "2"}),
    ]


def test_decimal_cpu_decimal_units_and_quoted_integers_are_read(check):
    (workload,) = check(pod({"cpu": 3.6, "memory": "700G"}, {GPU: "8"}), instance_type="p4d.24xlarge").workloads
    assert workload.requests == {"cpu": "3600m", "memory": "700G", GPU: "8"}


def test_a_file_without_pods_has_no_verdict(check):
    checked = check(SERVICE, **G5)
    assert (checked.fits, codes(checked)) == (None, {"no_workloads"})


def with_gpus(written):
    return as_text(pod(limits={GPU: "HERE"})).replace("HERE", written)


PLACEHOLDERS = {
    "$GPUS": "GPUS",
    "${var.gpus}": "var.gpus",
    "${GPUS}": "GPUS",
    '"${GPUS}"': "GPUS",
    "{{.Gpus}}": "Gpus",
    "{{ gpus }}": "gpus",
    "<number of GPUs, per pod>": "number of GPUs, per pod",
}


@pytest.mark.parametrize("flow", [False, True], ids=["block", "flow"])
@pytest.mark.parametrize(("written", "name"), PLACEHOLDERS.items())
def test_a_placeholder_is_asked_for_by_name_and_never_read_as_0(check, written, name, flow):
    text = yaml.safe_dump(pod(limits={GPU: "HERE"}), default_flow_style=flow).replace("HERE", written)
    asked = check(text, **G5)
    assert (asked.fits, asked.variables, asked.workloads[0].requests) == (None, (name,), {})
    assert name in said(asked, "placeholder_missing")
    answered = check(text, variables={name: 4}, **G5)
    assert (answered.fits, answered.variables, answered.workloads[0].requests) == (True, (name,), {GPU: "4"})


def test_placeholders_fill_counts_keys_selectors_and_parts_of_values(check):
    pods = template({"memory": "${GIB}Gi"}, {"$DEVICE": 1}, nodeSelector={TYPE: "ml.${TYPE}"})
    values = {"GIB": "8", "DEVICE": GPU, "TYPE": "g5.8xlarge", "N": "3"}
    assert set(check(deployment("$N", pods)).variables) == set(values)
    (workload,) = check(deployment("$N", pods), variables=values).workloads
    assert (workload.replicas, workload.instance_type) == (3, "ml.g5.8xlarge")
    assert workload.requests == {"memory": "8Gi", GPU: "1"}


def test_a_placeholders_default_is_used_and_said(check):
    checked = check(with_gpus("${GPUS:-2}"), **G5)
    assert checked.workloads[0].requests == {GPU: "2"}
    assert "'2'" in said(checked, "placeholder_defaulted")


def test_a_placeholders_value_is_never_read_as_yaml(check):
    checked = check(with_gpus("$GPUS"), variables={"GPUS": "1\n---\nkind: Pod"}, **G5)
    assert (len(checked.workloads), "invalid_quantity" in codes(checked)) == (1, True)


def test_placeholders_that_bear_on_no_verdict_are_left_alone(check):
    script = "for i in $(seq $N); do echo ${i} <in >out {{ .Values.x }}; done"
    main = container({"cpu": 1}, args=[script], env=[{"name": "A", "value": "${B}"}]) | {"image": "<your image>"}
    rules = {"kind": "ConfigMap", "data": {"alert": "{{ range .Alerts }}\n{{ end }}"}}
    checked = check("# export ${TOKEN}\n" + as_text(pod(containers=[main], name="${JOB}")), rules, **G5)
    assert (checked.fits, checked.variables, checked.workloads[0].name) == (True, (), "${JOB}")


HELM = {
    "a value": with_gpus("{{ .Values.gpus }}"),
    "a condition": "{{- if .Values.enabled }}\n" + with_gpus("1") + "{{- end }}\n",
    "an include": with_gpus("1").replace("example", '{{ include "chart.name" . }}'),
    "a block": "kind: Pod\nspec:\n  containers:\n  - resources:\n      {{- toYaml .Values.resources | nindent 6 }}\n",
}


@pytest.mark.parametrize("text", HELM.values(), ids=HELM)
def test_an_unrendered_helm_template_is_to_be_rendered(check, text):
    with pytest.raises(BadInput, match=r"Render it first.*`helm template`"):
        check(text, **G5)


MISSHAPEN = {
    "prose": ("Hello there.", "no Kubernetes object"),
    "no kind": ("apiVersion: v1\nspec: {}", "Line 1: this object needs a kind"),
    "a mapping for a list": (as_text(pod(containers={"name": "a"})), "'containers' must be a list"),
    "a list for a mapping": (as_text(pod(nodeSelector=["a"])), "'nodeSelector' must be a mapping"),
    "a list for a quantity": (as_text(pod({"cpu": [1]})), "'cpu' must be a single value"),
    "a quantity past 64 bits": (as_text(pod({"cpu": "1e99"})), "fits in 64 bits"),
    "words for a count": (as_text(deployment("two", template())), "'replicas' must be a whole number"),
    "a count past the limit": (as_text(deployment(10**12, template())), "from 0 to 100,000"),
    "a placeholder for a list": (as_text(pod(tolerations="$ALL")), "a placeholder stands for all of 'tolerations'"),
    "a placeholder for whole lines": (with_gpus("1\n        ${EFA_LIMIT}"), "EFA_LIMIT} stands for whole lines"),
    "JSON that is cut off": (json.dumps(pod())[:-3], "not valid JSON"),
    "a no-break space": (as_text(pod()).replace("apiVersion: ", "apiVersion:\xa0"), "no-break space"),
    "no template": (as_text(resource("Job", {}, api="batch/v1")), "a pod template is missing"),
    "no roles": (as_text(resource("PyTorchJob", {"replicaSpecs": []})), "has no pod template"),
}


@pytest.mark.parametrize(("text", "message"), MISSHAPEN.values(), ids=MISSHAPEN)
def test_a_misshapen_file_is_bad_input_that_names_the_cause(check, text, message):
    with pytest.raises(BadInput, match=message):
        check(text, **G5)


def test_too_many_workloads_are_too_large(check):
    with pytest.raises(TooLarge, match="1,000 pod templates"):
        check(json.dumps(listing([pod()] * 1001)), **G5)


def test_one_large_runtime_cannot_be_used_without_end(check):
    large = as_text(test_kinds.runtime()).replace("image: none", f"image: {'x' * 100_000}")
    with pytest.raises(TooLarge, match="300,000 values"):
        check(large.replace("image:", "workingDir:"), *[as_text(test_kinds.train_job())] * 900)


def test_a_refusal_needs_no_value_for_an_unrelated_placeholder(check):
    assert check(deployment("$N", template({GPU: 1}))).fits is False
    assert check(pod({GPU: 1}, {GPU: "$N"})).fits is None


def test_an_object_that_is_incomplete_outside_sizing_is_still_judged(check):
    checked = check(
        resource("Deployment", {"replicas": "2", "template": {"spec": {"containers": [{"name": "a"}]}}}, api="apps/v1"),
        **G5,
    )
    assert (checked.fits, checked.workloads[0].replicas) == (True, 2)
    assert len([each for each in findings(checked) if each.code == "object_incomplete"]) == 3  # selector, count, image


def test_a_repeated_key_is_pointed_out(check):
    text = with_gpus(f"1\n        {GPU}: 2")
    assert line_text(check(text, **G5), "repeated_field", text) == f"{GPU}: 2"


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


SEEDS = [
    *(as_text(manifest) for manifest, _ in (*test_kinds.KINDS.values(), *test_kinds.UNKNOWN.values())),
    as_text(test_kinds.runtime(numNodes=2), test_kinds.train_job(trainer={"resourcesPerNode": {"limits": {GPU: 9}}})),
    *(path.read_text() for path in (ROOT / "examples/pytorchjob.yaml", ROOT / "examples/oversized-job.yaml")),
    *(text for text in (make_case(seed).text for seed in range(20)) if "\t" not in text),
]
ODD = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        10**30,
        1.5,
        float("nan"),
        "",
        " ",
        "x",
        "$X",
        "{{.X}}",
        "9" * 5000,
        "²",
        "1e9",
        [],
        [None],
        [[]],
        [{}],
        {},
        {"a": {}},
    ]
)


@settings(max_examples=600)
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 10_000), ODD), min_size=1, max_size=3), st.booleans())
@pytest.mark.long
def test_any_value_anywhere_gives_an_answer_or_bad_input(bundled_catalogue, seed, damage, on_cluster):
    documents = list(yaml.safe_load_all(seed))
    for position, value in damage:
        spots = list(places(documents))
        owner, key = spots[position % len(spots)]
        owner[key] = json.loads(json.dumps(value))
    site = {"inventory": json.dumps(listing([node(kind="g5.12xlarge")]))} if on_cluster else G5
    try:
        question = CheckQuestion.read({"text": yaml.safe_dump_all(documents), **site})
        checked = check_manifest(question, ANONYMOUS)
    except BadInput as problem:
        assert problem.problems[0].message.endswith((".", "?"))
    else:
        assert checked.fits is True or findings(checked)


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        (case("bare-placeholder.yaml"), "PLACEHOLDER_COUNT", "2"),
        (case("bare-placeholder.yaml").replace("PLACEHOLDER_COUNT", "NUM_REPLICAS"), "NUM_REPLICAS", "2"),
        (
            case("bare-placeholder.yaml").replace("PLACEHOLDER_COUNT", "1").replace("g5.2xlarge", "__TYPE__"),
            "__TYPE__",
            "g5.2xlarge",
        ),
        (case("handlebars-key.yaml"), "PREFIX", "karpenter.k8s.aws"),
    ],
    ids=["a bare word", "capitals where a number belongs", "between underscores", "three braces in a key"],
)
def test_bare_and_handlebars_placeholders_are_like_the_others(check, text, name, value):
    assert (check(text).fits, check(text).variables) == (None, (name,))
    assert check(text, variables={name: value}).fits is True


def test_a_bare_placeholder_in_a_cluster_config_is_no_error(db):
    answer = nodefit.check(case("pcluster-placeholder-reservation.yaml"))
    assert (answer.fits, answer.variables) == (True, ("PLACEHOLDER_RESERVATION",))


def test_helm_values_are_named_with_how_to_render_them(check):
    with pytest.raises(BadInput, match=r"Helm values.*helm template"):
        check(case("helm-values.yaml"))
