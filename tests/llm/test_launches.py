"""Reading launchers and model servers out of shell text. Where bash can run a script, it is the reference."""

import subprocess

import pytest

from planner.formats.launches import container_programs, script_programs

EIGHT = {
    "a plain flag": "torchrun --nproc_per_node=8 train.py",
    "a flag and its value": "torchrun --standalone --nproc-per-node 8 train.py",
    "a variable": "N=8\nsrun torchrun --nproc_per_node=$N train.py",
    "an exported, quoted one": 'export N="8"; torchrun --nproc_per_node "${N}" train.py',
    "the last assignment before it": "N=2\nN=8\ntorchrun --nproc_per_node=$N train.py\nN=4",
    "a comment left out": "# torchrun --nproc_per_node=1\ntorchrun --nproc_per_node=8 t.py # --nproc_per_node=2",
    "continued lines": "srun -l \\\n  torchrun \\\n  --nproc_per_node=8 \\\n  train.py > /dev/stdout 2>&1",
    "an array": 'N=8\ndeclare -a A=(\n # --nproc_per_node=1\n --nproc_per_node=$N\n)\ntorchrun "${A[@]}" t.py',
    "an array added to": 'A=(--nnodes 2)\nA+=(--nproc_per_node 8)\ntorchrun "${A[@]}" t.py',
    "a command in a variable": 'N=8\nL="torchrun \\\n --nproc_per_node $N"\nsrun bash -c "$L t.py"',
    "options in a variable": 'N=8; O="--nnodes 2 --nproc_per_node $N"; torchrun $O t.py',
    "two variables in one string": 'F=--nproc_per_node; N=8; eval "torchrun $F $N t.py"',
    "an inner shell": "export N=8; srun bash -c 'cd /tmp && torchrun --nproc_per_node=$N t.py'",
    "a default": ': "${N:=8}"\ntorchrun --nproc_per_node=$N t.py',
    "the script's own flag left out": "torchrun --nproc_per_node=8 t.py --nproc_per_node=2",
    "a mention left out": 'echo "torchrun --nproc_per_node=2" >/dev/null\ntorchrun --nproc_per_node=8 t.py',
    "a here-document": "cat >/dev/null <<E\ntorchrun --nproc_per_node=2 t.py\nE\ntorchrun --nproc_per_node=8 t.py",
}
STAND_INS = {
    "srun": 'while [[ $1 == -* ]]; do shift; done; exec "$@"',
    "torchrun": 'echo "$*" | grep -oE "nproc.per.node[= ][0-9]+" | head -1',
}


@pytest.mark.parametrize("text", EIGHT.values(), ids=EIGHT)
def test_the_process_count_is_what_bash_passes(text, tmp_path):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    passed = subprocess.run(["bash", "-c", text], env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, capture_output=True)
    for saved in (text, text.replace("\n", "\r\n")):
        (program,) = script_programs(saved, {})
        assert (program.processes, program.always_runs) == (int(passed.stdout[len("nproc_per_node=") :]), True)


@pytest.mark.parametrize(
    "before",
    ["", "N=$(nvidia-smi -L | wc -l)", "N=8\nif [ -n $X ]; then N=4; fi", "N=8\n[ -f x ] && N=4", "N=8; read N"],
)
def test_a_value_that_only_running_tells_is_not_known(before):
    (program,) = script_programs(f"{before}\ntorchrun --nproc_per_node=$N t.py", {})
    assert program.processes is None


@pytest.mark.parametrize("text", ["if x; then {}; fi", "x || {}", "f() {{ {}; }}", "for a in b; do {}; done"])
def test_a_branch_may_not_run(text):
    (program,) = script_programs(text.format("torchrun --nproc_per_node=8 t.py"), {})
    assert not program.always_runs


def test_a_program_has_its_line():
    assert script_programs("#!/bin/bash\n\nsrun bash -c 'a\ntorchrun t.py'", {})[0].line == 3


@pytest.mark.parametrize(
    ("command", "args", "image"),
    [
        ([], ["--model", "a/b", "--tensor-parallel-size", "4"], "vllm/vllm-openai:v0.11.0"),
        ([], ["a/b", "-tp=$(TP)"], "vllm/vllm-openai:latest"),
        (["vllm", "serve"], ["--trust-remote-code", "a/b", "--tensor_parallel_size=${GPUS}"], "x"),
        (["/bin/sh", "-c"], ["# -tp 2\nexec vllm serve a/b -tp $TP"], "x"),
        (["bash", "-lc", "--"], ["python3 -m vllm.entrypoints.openai.api_server --model a/b -tp 2 -pp 2"], "x"),
        (["python3", "-m", "sglang.launch_server"], ["--model-path", "a/b", "--tp", "{{ .GPUS }}"], "x"),
    ],
)
def test_a_container_s_server_is_read(command, args, image):
    (program,) = container_programs(command, args, {"TP": "4"}, image, {"GPUS": "4"})
    assert (program.text("model"), program.processes) == ("a/b", 4)


def test_a_secret_s_value_is_not_known():
    (program,) = container_programs(["vllm", "serve", "$(M)", "-tp", "$(TP)"], [], {"M": None, "TP": None}, "x", {})
    assert (program.text("model"), program.processes) == (None, None)


def test_hostile_text_ends():
    assert script_programs("A=xx\n" + "A=$A$A\n" * 200 + "torchrun --nproc_per_node=$A t.py", {})[0].processes is None
    assert script_programs("(" * 5000 + "torchrun" + ")" * 5000, {}) == ()
    assert script_programs('A=\'eval "$A; $A"\'; eval "$A" # torchrun', {}) == ()
