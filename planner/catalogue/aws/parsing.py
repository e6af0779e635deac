"""botocore gives up on a whole page of EC2's XML if one number or date in it is garbled. This parser does not."""

from typing import Any

from botocore import parsers


class _ForgivingParser(parsers.EC2QueryParser):
    def _parse_shape(self, shape: Any, node: Any) -> Any:
        try:
            return super()._parse_shape(shape, node)
        except (ValueError, TypeError, OverflowError, RuntimeError):
            return "unreadable"  # the record's reader refuses it, if it is a field that Nodefit uses


class ParserFactory(parsers.ResponseParserFactory):
    def create_parser(self, protocol_name: str) -> Any:
        return _ForgivingParser() if protocol_name == "ec2" else super().create_parser(protocol_name)
