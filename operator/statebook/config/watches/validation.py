"""Validates a value against a pydantic model, and rewrites its errors for the file's author."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from statebook.config.files.mistakes import Place, Steps, hint, nearest, quoted
from statebook.config.watches.keys import Schema
from statebook.config.watches.playbook_keys import MAPPING, TEXT

S = TypeVar("S", bound=Schema)

_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "path_or_mapping": "a path or a mapping",
}


@dataclass(frozen=True)
class Validated(Generic[S]):
    given: S | None
    """What was left after taking out the wrong parts, so that it can be checked further."""
    wrong: frozenset[Steps] = frozenset()

    def is_valid(self, *steps: str) -> bool:
        """Nothing at or below here was taken out, so what is absent was never written."""
        return not any(wrong[: len(steps)] == steps for wrong in self.wrong)


def validate(model: type[S], value: Any, place: Place) -> Validated[S]:
    try:
        return Validated(model.model_validate(value))
    except ValidationError as error:
        errors = {_steps(each): each for each in error.errors()}
    schema = _json_schema(model)
    misspelt = {
        (*steps[:-1], nearest(str(steps[-1]), _schema_at(schema, steps[:-1])["properties"]))
        for steps, each in errors.items()
        if each["type"] == "extra_forbidden"
    }
    for steps, each in errors.items():
        if each["type"] != "missing" or steps not in misspelt:
            Place(place.mistakes, place.lines, place.steps + steps).report(_message(each, schema))
    value = copy.deepcopy(value)
    for written in [steps[0] for steps in errors if len(steps) == 1 and steps[0] in value]:
        if (meant := nearest(str(written), schema["required"])) and meant not in value:
            value[meant] = value[written]
    wrong = {*errors, *(steps for steps in misspelt if steps[-1])}
    return Validated(_valid_part(model, value), frozenset(wrong))  # type: ignore[arg-type]


@cache
def _json_schema(model: type[Schema]) -> Mapping[str, Any]:
    """Making it takes longer than all the rest of validating an entry."""
    return model.model_json_schema()


def _valid_part(model: type[S], value: Any) -> S | None:
    while True:
        try:
            return model.model_validate(value)
        except ValidationError as error:
            if not any([_remove(value, _steps(each)) for each in error.errors()]):  # noqa: C419
                return None


def _remove(value: Any, steps: Steps) -> bool:
    """Takes out the innermost key on the way. A list goes whole, so that no index shifts."""
    if not steps or not isinstance(value, dict) or steps[0] not in value:
        return False
    if not _remove(value[steps[0]], steps[1:]):
        del value[steps[0]]
    return True


def _steps(error: Mapping[str, Any]) -> Steps:
    return tuple(step for step in error["loc"] if step not in (TEXT, MAPPING, "[key]"))


def _message(error: Mapping[str, Any], schema: Mapping[str, Any]) -> str:
    steps, found = _steps(error), error["input"]
    name = _named(steps)
    match error["type"]:
        case "extra_forbidden":
            keys = _schema_at(schema, steps[:-1])["properties"]
            where = f" in {_named(steps[:-1])}" if steps[:-1] else ""
            return f"unknown key {quoted(steps[-1])}{where}{hint(str(steps[-1]), keys)}"
        case "missing":
            return f"{_named(steps[:-1])} needs {quoted(steps[-1])}"
        case "literal_error":
            field = _schema_at(schema, steps)
            choices = field.get("anyOf", [field])[0]["enum"]  # an optional one may also be null
            return f"{name} cannot be {quoted(found)}{hint(str(found), choices)}"
        case "value_error":
            return f"{name}: {error['ctx']['error']}"
        case "too_short" | "string_too_short":
            return f"{name} must not be empty"
        case "string_type" if isinstance(found, bool | int | float):
            return (
                f"{name} must be text, but YAML reads it as {_described(found)}; put it in quotes"
            )
        case kind if kind in _EXPECTED:
            return f"{name} must be {_EXPECTED[kind]}, not {_described(found)}"
    return f"{name}: {error['msg']}"


def _named(steps: Steps) -> str:
    text = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps)
    return text.removeprefix(".") or "this entry"


def _described(value: object) -> str:
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, bool | int | float):
        return str(value).lower()[:40]
    return "empty" if value is None else "a list" if isinstance(value, list) else "a mapping"


def _schema_at(root: Mapping[str, Any], steps: Steps) -> Mapping[str, Any]:
    def resolved(schema: Mapping[str, Any]) -> Mapping[str, Any]:
        if "$ref" in schema:
            return resolved(root["$defs"][schema["$ref"].rpartition("/")[2]])
        for choice in schema.get("anyOf", schema.get("oneOf", ())):
            if choice.get("type") not in ("null", "string"):
                return resolved(choice)
        return schema

    schema = resolved(root)
    for step in steps:
        inner = schema.get("properties", {}).get(step)
        schema = resolved(inner or schema.get("items") or schema["additionalProperties"])
    return schema
