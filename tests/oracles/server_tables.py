"""Rewrites the tables of what vLLM and SGLang accept, from their source. Nothing of theirs is run.

    python -m tests.oracles.server_tables FOLDER

FOLDER holds an unpacked wheel for each release, named as vllm-0.36.0 or sglang-1.0.1.
"""

import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from planner.sizing.llm.serving.vllm_releases import numbers

TABLES = Path(__file__).parents[2] / "planner/sizing/llm/serving/accepted_tables.py"
CLASSES = {  # by which vLLM's registry knows each family that came after 0.8
    "deepseek_v32": "DeepseekV32For",
    "gemma4": "Gemma4For",
    "glm4": "Glm4For",
    "glm4_moe": "Glm4MoeFor",
    "glm_moe_dsa": "GlmMoeDsaFor",
    "gpt_oss": "GptOssFor",
    "llama4": "Llama4For",
    "minimax_m2": "MiniMaxM2For",
    "nemotron_h": "NemotronHFor",
    "olmo3": "Olmo3For",
    "qwen3": "Qwen3For",
    "qwen3_5": "Qwen3_5For",
    "qwen3_5_moe": "Qwen3_5MoeFor",
    "qwen3_moe": "Qwen3MoeFor",
    "qwen3_next": "Qwen3NextFor",
    "qwen3_vl": "Qwen3VLFor",
    "qwen3_vl_moe": "Qwen3VLMoeFor",
}
ADDED = re.compile(r"""add_argument\(\s*(?:#.*\s*)*((?:["']-[\w-]+["'],?\s*)+)((?:.*\n){0,3}?.*store_true)?""")
FIELD = re.compile(r"^    ([a-z]\w*): (?:A\[\s*)?(?:Optional\[)?(bool)?", re.M)
HEAD = '''"""What vLLM and SGLang accept. `python -m tests.oracles.server_tables` writes this from their source."""

# By the first release that takes them, and the first that no longer does. A flag's other spellings follow it after a
# slash, and one that takes no value ends in "!". The rest are values of --quantization, and model types.
'''


def _text(root, *patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in sorted(root.glob(pattern)))


def _fields(text):
    return {f"--{name.replace('_', '-')}": bool(is_switch) for name, is_switch in FIELD.findall(text)}


def of_vllm(root):
    engine, front = _text(root, "engine/arg_utils.py"), _text(root, "entrypoints/*/cli_args.py")
    own = _fields("".join(re.findall(r"^class \w*FrontendArgs\b.*?(?=^    @|^def )", front, re.M | re.S)))
    switches = {name for name, is_switch in (_fields(engine) | own).items() if is_switch}
    found = {name + "!" * (name in switches) for name in own}
    for names, is_switch in ADDED.findall(engine + front + _text(root, "entrypoints/cli/serve.py")):
        first, *others = re.findall(r"-[\w-]+", names)
        first, *others = sorted([first, *others], key=lambda name: not name.startswith("--"))
        mark = "!" * (first in switches or (bool(is_switch) and "add_argument" not in is_switch))
        found |= {first + mark, *(f"{first}/{other}{mark}" for other in others)}
    methods = _text(root, "model_executor/layers/quantization/__init__.py")
    listed = re.search(
        r"(?:QuantizationMethods = Literal|QUANTIZATION_METHODS: .ist\[str\] = )\[(.*?)\n\]", methods, re.S
    )
    found |= {f"quantization={name}" for name in re.findall(r'^\s+"([\w-]+)"', listed[1], re.M)}
    registry = _text(root, "model_executor/models/registry.py")
    return found | {f"model={family}" for family, name in CLASSES.items() if f'"{name}' in registry}


def of_sglang(root):
    text = _text(root, "srt/server_args.py", "srt/arg_groups/fields/*.py")
    return {*re.findall(r'"(--[a-z][a-z0-9-]+)"', text), *_fields(_text(root, "srt/arg_groups/fields/*.py"))}


def _block(words, indent):
    lines = textwrap.wrap(" ".join(sorted(words)), 120 - indent, break_on_hyphens=False)
    if len(lines) == 1 and len(lines[0]) < 80:
        return f'"{lines[0]}"'
    return '"""\n' + "".join(f"{' ' * indent}{line}\n" for line in lines) + " " * (indent - 4) + '"""'


def main(folder):
    releases = sorted((each.name.removeprefix("vllm-") for each in folder.glob("vllm-*")), key=numbers)
    taken = [of_vllm(folder / f"vllm-{name}/vllm") for name in releases]
    names = [".".join(map(str, numbers(each))) for each in releases]
    spans = defaultdict(list)
    for word in {each.rstrip("!") for each in set().union(*taken)}:
        having = [index for index, each in enumerate(taken) if {word, f"{word}!"} & each]
        spans[having[0], having[-1] + 1].append(word + "!" * (f"{word}!" in taken[having[-1]]))
    rows = "".join(
        f'    ("{names[first]}", "{[*names, ""][end]}"): {_block(words, 8)},\n'
        for (first, end), words in sorted(spans.items())
    )
    others = sorted(folder.glob("sglang-*"))
    flags = set().union(*(of_sglang(each / "sglang") for each in others))
    read = ", ".join(each.name.removeprefix("sglang-") for each in others)
    TABLES.write_text(
        f"{HEAD}VLLM = {{\n{rows}}}\n\n# The flags of any of SGLang {read}.\nSGLANG = {_block(flags, 4)}\n"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
