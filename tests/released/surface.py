"""What the checked-out code offers to programs, as plain data that one release can be held to by the next."""

import inspect
import re
from pathlib import Path

from django.urls import URLResolver, get_resolver
from drf_spectacular.generators import SchemaGenerator
from typer.main import get_command

import nodefit
from planner.cli.app import application

ROOT = Path(__file__).parent.parent.parent


def offered():
    """Each kind of thing that is offered, as a sorted list of names."""
    source = "".join(path.read_text() for package in ("planner", "api") for path in (ROOT / package).rglob("*.py"))
    found = {
        "routes": _routes(get_resolver().url_patterns, ""),
        "fields": _api_fields(),
        "flags": _flags(get_command(application()), "nodefit"),
        "variables": re.findall(r'"(NODEFIT_[A-Z_]+|DATABASE_URL|REDIS_URL|PORT)"', source),
        "finding codes": finding_codes(),
        "python": _python_names(),
    }
    return {kind: sorted(set(names)) for kind, names in found.items()}


def finding_codes():
    return re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/findings.md").read_text(), re.M)


def _routes(patterns, prefix):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from _routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern)


def _flags(command, words):
    yield words
    for parameter in command.params:
        yield from (f"{words} {option}" for option in (*parameter.opts, *parameter.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _flags(inner, f"{words} {name}")


def _api_fields():
    schema = SchemaGenerator().get_schema(public=True)
    for route, methods in schema["paths"].items():
        for method, operation in methods.items():
            name = f"{method.upper()} {route}"
            yield name
            yield from (f"{name} ?{parameter['name']}" for parameter in operation.get("parameters", ()))
            answers = [body for status, body in operation["responses"].items() if status.startswith("2")]
            for side, bodies in (("in", [operation.get("requestBody", {})]), ("out", answers)):
                for content in (each for body in bodies for each in body.get("content", {}).values()):
                    yield from _paths(content.get("schema", {}), f"{name} {side}", schema["components"]["schemas"])


def _paths(shape, path, named):
    """Each field, and each type and fixed value that it can have."""
    if "$ref" in shape:
        shape = named[shape["$ref"].rpartition("/")[2]]
    if isinstance(shape.get("type"), str):
        yield f"{path}: {shape['type']}"
    yield from (f"{path} = {value}" for value in shape.get("enum", ()))
    for name, inner in shape.get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _paths(inner, f"{path}.{name}", named)
    for inner in (*shape.get("anyOf", ()), *shape.get("oneOf", ()), *shape.get("allOf", ())):
        yield from _paths(inner, path, named)
    for key in ("items", "additionalProperties"):
        if isinstance(shape.get(key), dict):
            yield from _paths(shape[key], f"{path}[]", named)


def _python_names():
    """With each function's parameters, and each answer's fields."""
    for name in nodefit.__all__:
        thing = getattr(nodefit, name)
        yield name
        yield from (f"{name}.{field}" for field in getattr(thing, "model_fields", ()))
        parameters = inspect.signature(thing).parameters.values() if inspect.isfunction(thing) else ()
        for place, each in enumerate(parameters):
            yield f"{name}({each.name}{f' at {place}' * (each.kind is each.POSITIONAL_OR_KEYWORD)})"
