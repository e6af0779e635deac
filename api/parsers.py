"""Request bodies."""

from collections.abc import Mapping
from typing import IO, Any

from rest_framework import parsers
from rest_framework.exceptions import ParseError

from planner.formats.json_text import load_json
from planner.sizing.errors import BadInput, TooLarge


class JSONParser(parsers.BaseParser):
    """JSON in UTF-8, or in the UTF-16 that PowerShell saves, with errors that name the line."""

    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return load_json(stream.read())
        except TooLarge:
            raise
        except BadInput as error:
            raise ParseError(f"The request body cannot be read. {error}") from None
