"""Reading a config.json. Expected figures are transformers' own, recorded by `make test-models`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nodefit
from planner.catalogue.llms import entries
from planner.formats.llm_config.reader import read_architecture
from planner.sizing.errors import BadInput
from tests.components import FULL
from tests.oracles import transformers_models as oracle

pytestmark = pytest.mark.usefixtures("db")
RECORDED = json.loads(oracle.RECORD.read_text())
LLAMA = entries()["meta-llama/Llama-3.1-8B"]["config"]


def test_every_bundled_model_has_transformers_count_of_parameters_and_a_source():
    counts = {name: read_architecture(entry["config"]).parameters for name, entry in entries().items()}
    assert counts.keys() - RECORDED["parameters"].keys() == {"moonshotai/Kimi-K2-Instruct"}
    assert {name: counts[name] for name in RECORDED["parameters"]} == RECORDED["parameters"]
    assert all(entry["source"].startswith("https://") for entry in entries().values())


def test_a_layer_keeps_what_autograd_keeps_and_lora_trains_what_peft_trains():
    for name, config, setting in oracle.cases():
        kept, trained = RECORDED["layers"][name]
        assert oracle.ours(config, setting) == [pytest.approx(kept, rel=oracle.TOLERANCE), trained], name


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"```json\n{text}\n```\n",
        lambda text: text.replace("  ", "\xa0\xa0"),
        json.loads,
        lambda text: {name: str(value) if type(value) is int else value for name, value in json.loads(text).items()},
    ],
    ids=["as published", "from Windows", "from a chat", "from a web page", "as an object", "with quoted numbers"],
)
def test_a_config_reads_alike_however_it_was_saved(saved):
    assert nodefit.llm(llm_config=saved(json.dumps(LLAMA, indent=2))).parameters == 8_030_261_248


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"model_type": "mamba2"}, "model_type is 'mamba2'"),
        ({"vision_config": {"hidden_size": 8}}, "model_type is 'llama'"),
        ({"layer_types": ["conv"] * 32}, "layers of the type 'conv'"),
        ({"num_kv_shared_layers": 8}, "sets num_kv_shared_layers"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "does not generate text"),
        ({"quantization_config": {"quant_method": "aqlm"}}, "quantized with 'aqlm'"),
    ],
)
def test_what_is_not_understood_gets_no_verdict_and_no_figure(changes, why):
    answer = nodefit.llm(llm_config=LLAMA | changes)
    assert (answer.fits, answer.memory, answer.options) == (None, None, ())
    assert [each.code for each in answer.findings] == ["llm_not_understood"]
    assert why in answer.summary


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('{"model_type": "llama",', "is not valid JSON"),
        ("[1]", "one JSON object"),
        ({"hidden_size": 1}, "model_type must be"),
        ({"base_model_name_or_path": "a/b"}, "Name its base model, 'a/b'"),
        (LLAMA | {"hidden_size": "big"}, "hidden_size must be a whole number from 1 to 100,000,000, not 'big'"),
        (LLAMA | {"vocab_size": None}, "vocab_size .* is missing"),
        (LLAMA | {"num_hidden_layers": 10**6}, "from 1 to 500"),
        (LLAMA | {"num_key_value_heads": 5}, "a divisor"),
    ],
)
def test_what_is_no_config_is_refused_at_its_field(config, cause):
    with pytest.raises(nodefit.BadInput, match=cause) as refusal:
        nodefit.llm(llm_config=config)
    assert refusal.value.problems[0].field == "llm_config"


@pytest.mark.parametrize(
    ("quantization", "gibibytes"),
    [
        ({"quant_method": "gptq", "bits": 4, "group_size": 128}, 5.38),
        ({"quant_method": "fp8"}, 8.49),
        ({"quant_method": "compressed-tensors", "config_groups": {"a": {"weights": {"num_bits": 8}}}}, 8.49),
    ],
)
def test_quantized_weights_are_what_vllm_logged(quantization, gibibytes):
    answer = nodefit.llm(llm_config=LLAMA | {"quantization_config": quantization}, instance_type="p5.4xlarge")
    assert answer.memory.parts["weights"] / 1024 == pytest.approx(gibibytes, rel=0.01)


def test_modules_that_a_checkpoint_leaves_out_stay_in_16_bits():
    left_out = ["lm_head", "re:.*self_attn.*", *(f"model.layers.{n}.mlp.up_proj" for n in range(32))]
    config = LLAMA | {"quantization_config": {"quant_method": "fp8", "modules_to_not_convert": left_out}}
    answer = nodefit.llm(llm_config=config, instance_type="p5.4xlarge")
    assert answer.memory.parts["weights"] / 1024 == pytest.approx(14.99, rel=0.01)


ODD = st.sampled_from([None, 0, 1, 3, -1, 1.5, 10**8, 1e400, float("nan"), True, "", "x", [], [[]], [{}], {}, {"a": 1}])


@pytest.mark.slow
@settings(max_examples=1500 if FULL else 600)
@given(st.sampled_from(sorted(entries())), st.sampled_from(["train", "serve"]), st.data())
def test_any_spoiled_config_is_answered_or_refused(name, task, data):
    config = json.loads(json.dumps(entries()[name]["config"]))
    for _ in range(data.draw(st.integers(1, 3))):
        owner = config
        while isinstance(owner.get(key := data.draw(st.sampled_from([*owner, "head_dim"]))), dict) and data.draw(
            st.booleans()
        ):
            owner = owner[key]
        owner[key] = json.loads(json.dumps(data.draw(ODD)))
    try:
        assert nodefit.llm(llm_config=config, task=task).summary
    except nodefit.BadInput as refusal:
        assert refusal.problems[0].field == "llm_config"


@pytest.mark.parametrize("name", ["Qwen/Qwen3-30B-A3B", "deepseek-ai/DeepSeek-V3", "openai/gpt-oss-20b"])
def test_a_mixture_with_no_count_of_experts_is_refused(name):
    config = {
        key: value for key, value in entries()[name]["config"].items() if not key.endswith(("_experts", "per_tok"))
    }
    with pytest.raises(BadInput, match="number of experts"):
        read_architecture(config)


@pytest.mark.parametrize(("quoted", "plain"), [("false", False), ("False", False), ("true", True)])
def test_a_flag_that_was_quoted_by_hand_reads_as_it_says(quoted, plain):
    config = entries()["meta-llama/Llama-3.1-8B"]["config"]
    first, second = (read_architecture(config | {"tie_word_embeddings": each}).parameters for each in (quoted, plain))
    assert first == second
