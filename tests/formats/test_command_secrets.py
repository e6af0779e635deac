import subprocess

import pytest

from planner.formats.command_secrets import secret_variables, secrets_in, without_secrets

HF = "hf_" + "Example0" * 4


@pytest.mark.parametrize(
    ("line", "variables"),
    [
        (f"HF_TOKEN={HF} printenv HF_TOKEN", ["HF_TOKEN"]),
        ("export WANDB_API_KEY='a b'; printenv WANDB_API_KEY", ["WANDB_API_KEY"]),
        (f"echo --token {HF} --lr 3", ["HF_TOKEN"]),
        ('echo --api-key="s3cret" --db_password hunter2', ["API_KEY", "DB_PASSWORD"]),
        ("echo --api-key \\\n  s3cret", ["API_KEY"]),
        ("echo --api-key one1 --api-key two2", ["API_KEY", "OTHER_API_KEY"]),
        (f"""echo 'login("{HF}")'""", ["HF_TOKEN"]),
        ('echo -H "Authorization: Bearer abcdefgh123"', ["BEARER_TOKEN"]),
        ("echo https://me:pa55word@example.com/a.git", ["URL_PASSWORD"]),
        ("echo wandb login 0123456789abcdef0123456789abcdef01234567", ["WANDB_API_KEY"]),
        ("echo trainer.hub_token=abc123xyz", ["HUB_TOKEN"]),
    ],
)
def test_the_shell_gives_the_same_words_with_the_secret_in_its_environment(line, variables):
    def run(text, **env):
        return subprocess.run(["bash", "-c", text], env=env, capture_output=True, text=True, check=True).stdout

    found, cleaned = secrets_in(line), without_secrets(line)
    assert [each.variable for each in found] == list(secret_variables(cleaned)) == variables
    assert not any(each.value in cleaned for each in found)
    assert run(cleaned, **{each.variable: each.value for each in found}) == run(line)
    assert without_secrets(cleaned) == cleaned


@pytest.mark.parametrize(
    "line",
    [
        "python a.py --eos_token '</s>' --pad-token PAD --max-tokens 5 --tokenizer gpt2 --max_new_token 128",
        "python a.py --use_auth_token True --token --next TOKENIZERS_PARALLELISM=false",
        "vllm serve a --api-key EMPTY --ssl-private-key /etc/key.pem",
        "export HF_TOKEN=$(cat /secrets/hf); python a.py --token $HF_TOKEN",
        "python a.py --token ${HF_TOKEN:-} http://host:8000/a@b",
    ],
)
def test_an_ordinary_command_stays_as_it_is_and_needs_no_secret(line):
    assert (without_secrets(line), secret_variables(line)) == (line, ())
