"""A model's config and tensor sizes from the Hugging Face Hub. No weights are read."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

from django.core.cache.backends.filebased import FileBasedCache

from planner.catalogue.configured import settings
from planner.data_dir import data_dir
from planner.formats.llm_config.reader import MAX_CHARACTERS, config_values
from planner.formats.llm_config.values import ModelConfig
from planner.formats.text import decode
from planner.outages import Busy
from planner.sizing.errors import BadInput
from planner.sizing.wording import quoted

T = TypeVar("T")
KEPT_SECONDS = 24 * 3600
REFUSAL_SECONDS = 60
MOST_WAITING = 3  # requests of one process that wait for the Hub: one fewer than its threads for models
MOST_AT_ONCE = 8  # look-ups that it has under way, those given up on included
_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)
MAX_INDEX_BYTES = 32 * 2**20  # an index has a line for each tensor, and the largest mixtures have some 200,000
MAX_SHARDS = 1000
_SHARDS_AT_ONCE = 8
_SHARD = re.compile(r"(?:\w[\w.-]*/)*\w[\w.-]*\.safetensors", re.ASCII)
_UNREACHABLE = "hub_unreachable"
_FIX = "Give its config.json instead."
_waiting = threading.BoundedSemaphore(MOST_WAITING)
_slots = threading.BoundedSemaphore(MOST_AT_ONCE)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    config: dict[str, Any]
    loaded_bytes: int | None  # with every unquantized number in 16 bits; None where the sizes could not be read
    has_fp8: bool = False


@dataclass(frozen=True, slots=True)
class _Repository:
    name: str
    revision: str | None
    token: str | Literal[False] = field(repr=False)  # None would make the client look for a login file


def is_hub_id(name: str) -> bool:
    """As the Hub's own client has it, with an owner."""
    return bool(_ID.fullmatch(name)) and not re.search(r"\.\.|--|[.-](?:/|$)|\.git$", name)


def token_for(is_local: bool, is_signed_in: bool) -> str | None:
    """A script uses its own user's login too. A server uses only HF_TOKEN, and only for those who are signed in."""
    if is_local:
        from huggingface_hub import get_token

        return get_token()
    return (os.environ.get("HF_TOKEN", "").strip() or None) if is_signed_in else None


def look_up(name: str, revision: str | None, token: str | None) -> Checkpoint:
    """Raises BadInput with the cause. What one token was shown is kept for that token alone."""
    if not settings().HUB_LOOKUPS:
        message = f"{quoted(name)} is not bundled, and an admin has turned Hub look-ups off. {_FIX}"
        raise BadInput(message, "llm", "hub_off")
    key = f"{name.lower()}:{revision}:{token and hashlib.sha256(token.encode()).hexdigest()}"
    found = _cached(key) or _cached(_UNREACHABLE)
    if found is None:
        if not _waiting.acquire(blocking=False):
            raise Busy("Other models are being looked up on the Hugging Face Hub.")
        try:
            checkpoint = _fetched(_Repository(name, revision, token or False))
            seconds = REFUSAL_SECONDS if checkpoint.loaded_bytes is None else KEPT_SECONDS
            found = _keep(key, [checkpoint.config, checkpoint.loaded_bytes, checkpoint.has_fp8], seconds)
        except BadInput as error:
            code = error.problems[0].code
            found = _keep(code if code == _UNREACHABLE else key, [str(error), code], REFUSAL_SECONDS)
        finally:
            _waiting.release()
    if isinstance(found[0], str):
        raise BadInput(found[0], "llm", found[1])
    return Checkpoint(*found)


def _cache() -> FileBasedCache:
    return FileBasedCache(str(data_dir() / "hub"), {"OPTIONS": {"MAX_ENTRIES": 500}})


def _cached(key: str) -> Any:
    with suppress(OSError):  # a read-only data folder only makes look-ups slower
        return json.loads(_cache().get(key, "null"))
    return None


def _keep(key: str, value: list[Any], seconds: int) -> list[Any]:
    with suppress(OSError):
        _cache().set(key, json.dumps(value), seconds)
    return value


def _fetched(repository: _Repository) -> Checkpoint:
    import httpx2
    from huggingface_hub import errors

    name = repository.name
    try:
        config = config_values(decode(_in_time(lambda: _file(repository, "config.json", MAX_CHARACTERS))))
    except errors.GatedRepoError:
        message = f"{quoted(name)} is gated. Accept its terms on the Hub and set HF_TOKEN, or give its config.json."
        raise BadInput(message, "llm", "hub_gated") from None
    except errors.RevisionNotFoundError:
        message = f"{quoted(name)} has no branch {quoted(repository.revision)} on the Hub. Check the address."
        raise BadInput(message, "llm", "unknown_llm") from None
    except errors.EntryNotFoundError:
        message = f"{quoted(name)} has no config.json on the Hub. Name the model that it was made from."
        raise BadInput(message, "llm", "unknown_llm") from None
    except errors.RepositoryNotFoundError:
        message = f"The Hub has no model {quoted(name)}, or it is private. Check the name, or give its config.json."
        raise BadInput(message, "llm", "unknown_llm") from None
    except errors.HfHubHTTPError as error:
        message = f"The Hugging Face Hub answered {error.response.status_code} for {quoted(name)}. {_FIX}"
        raise BadInput(message, "llm", "hub_refused") from None
    except (httpx2.HTTPError, OSError):
        message = f"The model is not bundled, and the Hugging Face Hub is out of reach. {_FIX}"
        raise BadInput(message, "llm", _UNREACHABLE) from None
    try:
        return _in_time(lambda: _with_sizes(repository, config))
    except Exception:  # the files are a stranger's, and the client raises whatever a malformed one leads to
        return Checkpoint(config, None)


def _in_time(work: Callable[[], T]) -> T:
    """The client retries, and some of its calls have no timeout, so the wait is bounded here."""
    if not _slots.acquire(blocking=False):
        raise TimeoutError
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)
        finally:
            _slots.release()

    threading.Thread(target=run, daemon=True).start()
    return result.result(settings().HUB_SECONDS)


def _file(repository: _Repository, name: str, most: int) -> bytes:
    """Into memory, and cut off a little past `most` bytes. The client's own download has no cap, and writes to disk."""
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    url, body = hf_hub_url(repository.name, name, revision=repository.revision), bytearray()
    headers = build_hf_headers(token=repository.token)
    with get_session().stream("GET", url, headers=headers, timeout=settings().HUB_SECONDS) as response:
        hf_raise_for_status(response)
        for piece in response.iter_bytes():
            body += piece
            if len(body) > most:
                break
    return bytes(body)


def _tensor_files(repository: _Repository) -> list[Any]:
    from huggingface_hub import errors, parse_safetensors_file_metadata

    try:
        index = json.loads(_file(repository, "model.safetensors.index.json", MAX_INDEX_BYTES))
        names = sorted(set(index["weight_map"].values()))
    except errors.EntryNotFoundError:
        names = ["model.safetensors"]
    if not 0 < len(names) <= MAX_SHARDS or not all(map(_SHARD.fullmatch, names)):
        raise ValueError(names)
    options: dict[str, Any] = {
        "revision": repository.revision,
        "token": repository.token,
        "timeout": settings().HUB_SECONDS,
    }
    with ThreadPoolExecutor(_SHARDS_AT_ONCE) as pool:
        return list(pool.map(partial(parse_safetensors_file_metadata, repository.name, **options), names))


def _with_sizes(repository: _Repository, config: dict[str, Any]) -> Checkpoint:
    """Leaves out what vLLM does not load: layers that predict further tokens, buffers, and a tied head's copy."""
    files = _tensor_files(repository)
    text = config["text_config"] if isinstance(config.get("text_config"), dict) else config
    beyond = rf"(?<!encoder)\.layers\.{re.escape(str(text.get('num_hidden_layers')))}\."
    head = "|lm_head" if ModelConfig(config).flag("tie_word_embeddings") else ""
    unloaded = re.compile(rf"(^|\.)mtp|inv_freq|{beyond}{head}")
    tensors = [each for file in files for key, each in file.tensors.items() if not unloaded.search(key)]
    sizes = (
        2 * each.parameter_count if each.dtype == "F32" else each.data_offsets[1] - each.data_offsets[0]
        for each in tensors
    )
    return Checkpoint(config, sum(sizes), any(each.dtype.startswith("F8") for each in tensors))
