import logging

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.template.loader import render_to_string

URL = "/api/v1/checks/"
EXAMPLES = {"kubernetes": "manifest.yaml", "sbatch": "job.sbatch", "parallelcluster": "config.yaml"}


def example(kind):
    return render_to_string(f"check/examples/{EXAMPLES[kind]}")


@pytest.mark.parametrize("kind", EXAMPLES)
def test_each_format_is_told_from_its_text_pasted_or_uploaded(api, kind):
    fields = {"instance_type": "g5.12xlarge"}
    pasted = api.post(URL, {"text": example(kind), **fields}).json()
    upload = SimpleUploadedFile("file", example(kind).encode())
    assert (pasted["format"], len(pasted["workloads"])) == (kind, 1)
    assert api.post(URL, {"file": upload, **fields}, format="multipart").json() == pasted


def test_the_top_findings_hold_every_workloads(api):
    answer = api.post(URL, {"text": example("kubernetes")}).json()
    own = answer["workloads"][0]["findings"]
    assert own and all(finding in answer["findings"] for finding in own)


@pytest.mark.parametrize("text", ["", " \n", "just some words", "\0"])
def test_text_of_no_known_format_is_a_400(api, text):
    response = api.post(URL, {"text": text})
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, "text")


def test_a_file_too_long_to_correct_says_so(api):
    answer = api.post(URL, {"text": example("kubernetes") + "#" * 2**20}).json()
    assert (answer["fixed_text"], "too_long_to_correct" in [f["code"] for f in answer["findings"]]) == (None, True)


def test_pasted_text_is_never_stored_or_logged(api, caplog, django_assert_max_num_queries):
    caplog.set_level(logging.DEBUG)
    with django_assert_max_num_queries(20) as queries:
        for ending in ("", "\n\t: ["):
            api.post(URL, {"text": f"# hunter2\n{example('kubernetes')}{ending}"})
    assert "/api/v1/checks/" in caplog.text
    assert "hunter2" not in caplog.text
    assert all(query["sql"].startswith("SELECT") for query in queries)
