"""Coverage-guided fuzzing of each reader, through the service that uses it. Only BadInput may escape.

python -m tests.fuzz [SECONDS [TARGET...]] runs each target for that long. An input that fails is left in build/fuzz/.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

ROOT = Path(__file__).parent.parent
SECONDS_AN_INPUT = 10
VALUE = re.compile(rb'"[^"\n]*"|[\w./$-]+')
WORDS = [
    "null",
    "[]",
    "{}",
    "-1",
    "0",
    "1e999",
    "9" * 30,
    ".nan",
    "true",
    "${X}",
    "{{x}}",
    "&a ",
    "*a",
    "<<: ",
    "!!set ",
]
COMMANDS = [
    'M=Qwen/Qwen3-32B\ncd /work &&\nvllm serve "$M" -tp ${TP:-8} --max-model-len 32K --kv-cache-dtype fp8 # note',
    "python -m sglang.launch_server --model-path Qwen/Qwen3-8B --tp-size 2 --mem-fraction-static 0.8",
    'ARGS=(--nproc_per_node=$((2 * 4)) --nnodes 2)\nif true; then torchrun "${ARGS[@]}" train.py | tee log; fi',
]


def targets():
    """Each reader's function, and the samples that it starts from."""
    import yaml

    from benchmarks import node_lists
    from planner.catalogue.llms import entries
    from planner.catalogue.store import current
    from planner.formats.kubectl.cluster import read_cluster, with_pod_list
    from planner.formats.prices_csv import read_prices
    from planner.services.access import ANONYMOUS
    from planner.services.checks.files import check
    from planner.services.checks.question import CheckQuestion
    from planner.services.clusters.inventory import InventoryQuestion, read_inventory
    from planner.services.llm.answer import plan_llm
    from planner.services.llm.question import LlmQuestion
    from planner.services.parallelcluster.capacity_blocks import CapacityBlocksQuestion, check_capacity_blocks
    from planner.services.plans.kubernetes import plan_kubernetes
    from planner.services.plans.question import KubernetesQuestion
    from tests.clusters.samples import PARTITION, SLURM_NODES
    from tests.llm.test_choice import RUN
    from tests.llm.test_trainer_configs import READ
    from tests.manifests.samples import GPU, as_text, job, template
    from tests.quotas.samples import queued
    from tests.sizing.slurm.one_site import script

    def examples(*patterns):
        return [path.read_text() for pattern in patterns for path in sorted((ROOT / "examples").glob(pattern))]

    def asks(service, question, field="text", **fields):
        return lambda text: service(question.read({field: text, **fields}), ANONYMOUS).model_dump_json()

    (nodes,) = examples("nodes.json")
    cluster = read_cluster(current(), nodes, None)
    checks = asks(check, CheckQuestion, instance_type="p4d.24xlarge", memory_scheduling=True)
    manifests = examples("*job.yaml", "*deployment.yaml")
    training = as_text(queued(job(template(limits={GPU: 8}), parallelism=3), namespace="vision"))
    (site,) = examples("slurm-site.txt")
    scripts = [
        script("-N2 --gres=gpu:8 -c8 --qos=normal -Avision -t90 --exclude=gpu-[1-2] --segment=2 --array=1-4%2"),
        script("--gpus=2 --reservation=demo -wgpu-5 -ptrain,ads --hint=nomultithread --switches=1"),
    ]
    return {
        "manifest": (checks, manifests),
        "manifest-on-nodes": (asks(check, CheckQuestion, inventory=nodes), manifests),
        "policies": (lambda text: checks(f"{text}\n---\n{training}"), examples("policies.yaml")),
        "sbatch": (checks, examples("*.sbatch")),
        "cluster-config": (checks, examples("*config.yaml")),
        "node-list": (
            asks(read_inventory, InventoryQuestion),
            [nodes, yaml.dump(node_lists.node(0)), node_lists.as_description(2)],
        ),
        "pod-list": (lambda text: with_pod_list(cluster, text), examples("pods.json")),
        "scontrol": (lambda text: read_cluster(current(), text, None), [SLURM_NODES + PARTITION]),
        "slurm-site": (
            lambda text: [asks(check, CheckQuestion, "inventory", text=each, user="alice")(text) for each in scripts],
            [site],
        ),
        "sbatch-on-site": (asks(check, CheckQuestion, inventory=site, user="alice"), scripts),
        "pending-job": (asks(check, CheckQuestion, inventory=site), examples("pending-job.txt")),
        "capacity-blocks": (
            asks(check_capacity_blocks, CapacityBlocksQuestion, "statuses", instance_type="p6e-gb200.36xlarge"),
            examples("capacity-*.json"),
        ),
        "model-config": (
            lambda text: [asks(plan_llm, LlmQuestion, "llm_config", task=task)(text) for task in ("serve", "train")],
            [json.dumps(each["config"], indent=0) for each in entries().values()],
        ),
        "trainer": (
            asks(plan_llm, LlmQuestion, "train_config", instance_type="p5.48xlarge"),
            ["\n---\n".join([texts] if isinstance(texts, str) else texts) for texts, _ in READ.values()],
        ),
        "benchmark": (
            asks(plan_llm, LlmQuestion, "benchmark", llm="qwen3-8b", instance_type="p5.4xlarge"),
            [json.dumps(RUN, indent=0)],
        ),
        "command": (
            asks(plan_kubernetes, KubernetesQuestion, "command", instance_type="p5.48xlarge", replicas=2),
            COMMANDS,
        ),
        "prices": (read_prices, examples("*.csv")),
    }


def fuzz(name, seconds, folder):
    from planner.formats.text import decode
    from planner.sizing.errors import BadInput

    read, samples = targets()[name]
    corpus, dictionary = Path(folder, "corpus"), Path(folder, "words")
    corpus.mkdir()
    for number, sample in enumerate(samples):
        (corpus / str(number)).write_text(sample)
    # The readers' own short strings are the keys and options that they look for.
    source = "".join(path.read_text() for path in (ROOT / "planner/formats").rglob("*.py"))
    words = sorted({*WORDS, *re.findall(r'"([\w./-]{3,40})"', source, re.ASCII)})
    dictionary.write_text("".join(f'"{word}"\n' for word in words))

    def mutate(data, most, seed):
        """Random bytes seldom leave a file readable, so most changes swap a whole value or move a line."""
        chance = random.Random(seed)
        values, lines = list(VALUE.finditer(data)), data.splitlines(keepends=True)
        if not values or chance.random() < 0.3:
            return atheris.Mutate(data, most)
        if chance.random() < 0.25:
            at = chance.randrange(len(lines))
            lines[at : at + chance.randint(0, 1)] = chance.sample(lines, chance.randint(0, 1))
            return b"".join(lines)[:most]
        old = chance.choice(values)
        new = chance.choice([chance.choice(WORDS).encode(), chance.choice(words).encode(), chance.choice(values)[0]])
        return (data[: old.start()] + new + data[old.end() :])[:most]

    def one(data):
        with suppress(BadInput):
            read(decode(data))

    longest = max(8192, *(2 * len(sample) for sample in samples))
    (ROOT / "build/fuzz").mkdir(parents=True, exist_ok=True)
    options = [
        f"-max_total_time={seconds}",
        f"-timeout={SECONDS_AN_INPUT}",
        f"-dict={dictionary}",
        f"-max_len={longest}",
    ]
    atheris.Setup(
        ["fuzz", str(corpus), *options, f"-artifact_prefix={ROOT}/build/fuzz/{name}-"], one, custom_mutator=mutate
    )
    atheris.Fuzz()


def main():
    from planner.cli.runtime import start_for_answers

    seconds, *names = sys.argv[1:] or ["60"]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(NODEFIT_DATA_DIR=folder, DATABASE_URL="")
        if name := os.environ.get("FUZZ_TARGET"):  # libFuzzer ends its process, so each target gets its own
            with atheris.instrument_imports(include=["planner"]):
                start_for_answers()
                targets()
            return fuzz(name, seconds, os.environ["FUZZ_FOLDER"])
        start_for_answers()
        return sum(not run(name, seconds) for name in names or targets())


def run(name, seconds):
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "FUZZ_TARGET": name, "FUZZ_FOLDER": folder}
        command = [sys.executable, "-m", "tests.fuzz", seconds]
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    lines = [line for line in done.stdout.splitlines() if not line.startswith(("INFO", "#", '"'))]
    print(f"{name}:", "\n".join(lines[-40:] if done.returncode else lines[-1:]), flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    sys.exit(main())
