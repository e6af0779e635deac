"""A model's config and tensor sizes from the Hugging Face Hub. No weights are read."""

import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from django.core.cache.backends.filebased import FileBasedCache

from planner.catalogue.configured import settings
from planner.data_dir import data_dir
from planner.formats.llm_config.reader import MAX_CHARACTERS, config_values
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
_UNREACHABLE = "hub_unreachable"
_FIX = "Give its config.json instead."
_waiting = threading.BoundedSemaphore(MOST_WAITING)
_slots = threading.BoundedSemaphore(MOST_AT_ONCE)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    config: dict[str, Any]
    loaded_bytes: int | None  # with every unquantized number in 16 bits; None where the sizes could not be read
    has_fp8: bool = False


def is_hub_id(name: str) -> bool:
    return bool(_ID.fullmatch(name)) and ".." not in name and "--" not in name


def look_up(name: str, with_token: bool) -> Checkpoint:
    """Raises BadInput with the cause. `with_token` lets it use HF_TOKEN, and so see what that account may."""
    if not settings().HUB_LOOKUPS:
        message = f"{quoted(name)} is not bundled, and an admin has turned Hub look-ups off. {_FIX}"
        raise BadInput(message, "llm", "hub_off")
    key = f"{name.lower()}:{with_token}"
    found = _cached(key) or _cached(_UNREACHABLE)
    if found is None:
        if not _waiting.acquire(blocking=False):
            raise Busy("Other models are being looked up on the Hugging Face Hub.")
        try:
            checkpoint = _fetched(name, None if with_token else False)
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


def _fetched(name: str, token: bool | None) -> Checkpoint:
    import httpx2
    from huggingface_hub import errors

    try:
        config = _in_time(lambda: _config(name, token))
    except errors.GatedRepoError:
        message = f"{quoted(name)} is gated. Accept its terms on the Hub and set HF_TOKEN, or give its config.json."
        raise BadInput(message, "llm", "hub_gated") from None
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
    unread = (errors.NotASafetensorsRepoError, errors.SafetensorsParsingError, httpx2.HTTPError, OSError, ValueError)
    try:
        return _in_time(lambda: _with_sizes(name, token, config))
    except unread:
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


def _config(name: str, token: bool | None) -> dict[str, Any]:
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

    url, headers, body = hf_hub_url(name, "config.json"), build_hf_headers(token=token), b""
    with get_session().stream("GET", url, headers=headers, timeout=settings().HUB_SECONDS) as response:
        hf_raise_for_status(response)
        for piece in response.iter_bytes():
            if len(body := body + piece) > MAX_CHARACTERS:
                break
    return config_values(decode(body))


def _with_sizes(name: str, token: bool | None, config: dict[str, Any]) -> Checkpoint:
    """Leaves out what vLLM does not load: layers that predict further tokens, buffers, and a tied head's copy."""
    from huggingface_hub import get_safetensors_metadata
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    disable_progress_bars()
    files = get_safetensors_metadata(name, token=token, timeout=settings().HUB_SECONDS).files_metadata
    text = config["text_config"] if isinstance(config.get("text_config"), dict) else config
    beyond = rf"(?<!encoder)\.layers\.{re.escape(str(text.get('num_hidden_layers')))}\."
    head = "|lm_head" if config.get("tie_word_embeddings") else ""
    unloaded = re.compile(rf"(^|\.)mtp|inv_freq|{beyond}{head}")
    tensors = [each for file in files.values() for key, each in file.tensors.items() if not unloaded.search(key)]
    sizes = (
        2 * each.parameter_count if each.dtype == "F32" else each.data_offsets[1] - each.data_offsets[0]
        for each in tensors
    )
    return Checkpoint(config, sum(sizes), any(each.dtype.startswith("F8") for each in tensors))
