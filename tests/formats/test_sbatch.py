"""Expected values are what sbatch 22.05, 24.11 and 26.05 did with the same lines."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planner.formats.sbatch.edits import repaired, with_options
from planner.formats.sbatch.script import looks_like_sbatch, read_script
from planner.sizing.errors import TooLarge
from planner.sizing.slurm.request.job import Job


def read(line, **variables):
    return read_script(f"#!/bin/bash\n#SBATCH {line}\nsrun true\n", variables)


def codes(script):
    return [one.code for one in (*script.header.findings, *script.components[0].findings)]


TWO_NODES = Job(2, 2)
READINGS = {
    "long with =": ("--nodes=2", TWO_NODES),
    "long with a space": ("--nodes 2", TWO_NODES),
    "short and joined": ("-N2", TWO_NODES),
    "short flags in a cluster": ("-vN2", TWO_NODES),
    "a value on the next line": ("-N\n#SBATCH 2", TWO_NODES),
    "tabs": ("\t-N\t2", TWO_NODES),
    "a comment needs no space": ("-N2#c", TWO_NODES),
    "a quote in a comment": ("-N2 # it's", TWO_NODES),
    "a quoted #": ("-J 'a#b' -N2", TWO_NODES),
    "a bare # ends the line": ("-J a#b -N2", Job()),
    "a range": ('--nodes="2-4"', Job(2, 4)),
    "a shortened option": ("--cpus-per-t=3 --exclus", Job(cpus_per_task=3, exclusive=True)),
    "--tasks is short for tasks per node": ("--tasks=2", Job(tasks_per_node=2)),
    "memory is MiB": ("--mem=4096", Job(memory=4096)),
    "GB is GiB": ("--mem=10gb", Job(memory=10240)),
    "K rounds up": ("--mem=1500K", Job(memory=2)),
    "a bare gres is one GPU": ("--gres=gpu", Job(gres_gpus=1)),
    "a bare type is one GPU": ("--gpus=h100", Job(gpus=1, gpu_type="h100")),
    "no GPUs of a type is no GPUs": ("--gres=gpu:h100:0", Job()),
    "exclusive to a user is not the whole node": ("--exclusive=user", Job(shuns_others=True)),
    "days and hours": ("--time=1-2", Job(minutes=26 * 60)),
    "minutes and seconds": ("-t 5:01", Job(minutes=6)),
    "a hint gives way": ("--ntasks-per-core=1 --hint=nomultithread", Job(tasks_per_core=1)),
    "an array": ("--array=1-9:2,12%2", Job(array_size=6, array_last=12, array_throttle=2)),
    "a second # turns a line off": ("-N2\n###SBATCH -N3", TWO_NODES),
}


@pytest.mark.parametrize(("line", "job"), READINGS.values(), ids=READINGS)
def test_options_are_read_as_sbatch_reads_them(line, job):
    script = read(line)
    assert (script.components[0].job, codes(script)) == (job, [])


def test_the_last_repeat_wins():
    script = read("--mem=1G --mem=2G")
    assert (script.components[0].job.memory, codes(script)) == (2048, ["sbatch_option_repeated"])


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("echo hi\n#SBATCH -N3", "sbatch_line_ignored", 4),
        ("  #SBATCH -N3", "sbatch_line_ignored", 3),
        ("#sbatch -N3", "sbatch_line_ignored", 3),
        ("# SBATCH -N3", "sbatch_line_off", 3),
    ],
)
def test_lines_that_sbatch_skips_are_pointed_out(text, code, line):
    script = read(f"-N2\n{text}")
    assert script.components[0].job == TWO_NODES
    assert [(one.code, one.line) for one in script.header.findings] == [(code, line)]


def test_the_lines_of_a_script_that_this_one_writes_are_left_alone():
    assert codes(read("-N2\ncat >next.sbatch <<EOF\n#SBATCH -N3\nEOF")) == []


@pytest.mark.parametrize("placeholder", ["$GPUS", "${GPUS}", "{{.GPUS}}", "{{ GPUS }}", "<GPUS>"])
def test_a_placeholder_is_asked_for_and_then_filled(placeholder):
    (without,) = read(f"--gpus={placeholder} # $NOTE").components
    assert (without.understood, without.variables) == (False, ["GPUS"])
    filled = read(f"--gpus={placeholder}", GPUS="4")
    assert (filled.components[0].job, codes(filled)) == (Job(gpus=4), ["sbatch_placeholder"])


def test_a_placeholder_may_have_spaces_or_stand_for_whole_options():
    script = read("-N <node count> $EXTRA", **{"node count": "2", "EXTRA": "-c 4 --exclusive"})
    assert script.components[0].job == Job(2, 2, cpus_per_task=4, exclusive=True)
    assert "#SBATCH --nodes=2 -c 4 --exclusive\n" in repaired(script)


def test_a_placeholder_that_changes_no_allocation_is_not_asked_for():
    (component,) = read("--job-name=$NAME --output=$HOME/log").components
    assert (component.understood, component.variables) == (True, [])
    assert ["$HOME/log" in one.message for one in component.findings] == [True]


def test_hetjob_starts_a_new_component():
    assert [one.job for one in read("-N2\n#SBATCH hetjob\n#SBATCH -c3").components] == [TWO_NODES, Job(cpus_per_task=3)]


def test_corrections_keep_comments_and_other_options():
    script = read("--gpus 2 -J x # why\n#SBATCH -n 4 # tasks")
    text = with_options(script, {"gpus": "4", "ntasks": None, "exclusive": ""})
    assert text == "#!/bin/bash\n#SBATCH --gpus=4 -J x # why\n#SBATCH --exclusive\nsrun true\n"


@pytest.mark.parametrize("lines", ["-N2\n#SBATCH " * 600, "-J " + "x" * 100_000, "\n#SBATCH hetjob" * 17])
def test_a_header_past_the_limits_is_too_large(lines):
    with pytest.raises(TooLarge):
        read(lines)


@pytest.mark.parametrize(
    ("text", "is_script"),
    [
        ("\ufeff#!/bin/bash\r\nsrun true\r\n", True),
        ("#SBATCH -N2\n", True),
        ("```bash\n#!/bin/sh\ntrue\n```", True),
        ("apiVersion: v1\nkind: ConfigMap\ndata:\n  job: |\n    #!/bin/sh\n    #SBATCH -N2\n", False),
        ("Scheduling:\n  Scheduler: slurm\n", False),
    ],
)
def test_a_script_is_told_from_other_formats(text, is_script):
    assert looks_like_sbatch(text) is is_script


@given(st.text(alphabet="#SBATCH -=N2mem'\"\\\n\r\t${}<>:,–\u00a0", max_size=80))
def test_no_line_breaks_the_reader_or_its_repair(line):
    assert repaired(read(line)).startswith("#!/bin/bash\n")
