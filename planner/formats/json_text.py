"""JSON with errors that name the line."""

import json
from typing import Any, AnyStr

from planner.sizing.errors import BadInput, TooLarge

# Each value costs some 70 bytes once read, so the size of the text alone does not bound memory.
MAX_VALUES = 12_000_000
DECODER = json.JSONDecoder()  # for texts that hold several values in a row


def limit_values(text: AnyStr) -> None:
    marks = ",[{" if isinstance(text, str) else b",[{"
    if len(text) > MAX_VALUES and sum(map(text.count, marks)) > MAX_VALUES:
        raise TooLarge(f"JSON is limited to {MAX_VALUES:,} values. Send less, or use `nodefit cluster push`.", "text")


def load_json(text: AnyStr) -> Any:
    limit_values(text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut = " It seems to be cut off." if error.pos >= len(error.doc.rstrip()) else ""
        cause = error.msg.removesuffix(" at").removesuffix(" starting")  # these lead up to a position
        message = f"Line {error.lineno}, column {error.colno} is not valid JSON: {cause}.{cut}"
        raise BadInput(message, "text", "invalid_json") from None
    except RecursionError:
        raise BadInput("The JSON is nested too deeply. Flatten it.", "text", "too_deep") from None
    except UnicodeDecodeError:
        raise BadInput("It is not Unicode. Send it as UTF-8.", "text", "not_text") from None
    except ValueError:
        raise BadInput("The JSON holds a number with too many digits.", "text", "invalid_json") from None
