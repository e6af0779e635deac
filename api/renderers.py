"""Response bodies."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from rest_framework import renderers


class JSONRenderer(renderers.JSONRenderer):
    """Writes a service's answer directly, without a copy as dictionaries."""

    ensure_ascii = True  # an error may repeat a lone surrogate from the request

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        if isinstance(data, BaseModel):
            return data.__pydantic_serializer__.to_json(data)
        return super().render(data, accepted_media_type, renderer_context)
