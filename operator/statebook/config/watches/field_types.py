"""The kinds of single values in watches.yaml. Each refuses with a message that shows a good one."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

from statebook.config.files.mistakes import quoted
from statebook.lifecycle.durations import parse_duration
from statebook.lifecycle.rules import FieldPath

_DOMAIN = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?){0,20}"
_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_STEP = re.compile(r"""\.([\w$@/-]+)|\["([^"]+)"\]|\['([^']+)'\]""")
_TEXT_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]})


def _matching(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            unset = re.search(r"\$\{\w+\}", text)
            why = f". {unset[0]} is not set here, or the entry has `states`" if unset else ""
            raise ValueError(f"{quoted(text)} is not {what}{why}")
        return text

    return AfterValidator(check)


def _positive_duration(value: object) -> float:
    if not (seconds := parse_duration(value)):
        raise ValueError("it must be longer than zero; leave it out for the default")
    return seconds


def parse_field_path(value: object) -> FieldPath:
    text = "." + value.removeprefix(".") if isinstance(value, str) else ""
    if not text or _STEP.sub("", text):
        raise ValueError(
            f"{quoted(value)} is not a field; write one like spec.size or "
            'metadata.labels["example.com/tier"], without list indexes'
        )
    return tuple("".join(groups) for groups in _STEP.findall(text))


def format_field_path(path: FieldPath) -> str:
    steps = (f".{step}" if re.fullmatch(r"[\w-]+", step) else f'["{step}"]' for step in path)
    return "".join(steps).removeprefix(".")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Text = Annotated[str, Field(min_length=1, max_length=1024)]
Duration = Annotated[float, PlainValidator(_positive_duration), _TEXT_OR_NUMBER]
Period = Annotated[float, PlainValidator(parse_duration), _TEXT_OR_NUMBER]
FieldName = Annotated[
    FieldPath, PlainValidator(parse_field_path), WithJsonSchema({"type": "string"})
]
OneOrMore = BeforeValidator(_listed)

Group = Annotated[str, _matching(f"({_DOMAIN})?", "an API group, such as db.example.com")]
Version = Annotated[str, _matching(r"[a-z]([-a-z0-9]*[a-z0-9])?", "a version, such as v1alpha1")]
Kind = Annotated[str, _matching(r"[A-Za-z][-A-Za-z0-9]{0,62}", "a kind, such as Database")]
Plural = Annotated[str, _matching(r"[a-z][-a-z0-9]{0,62}", "a plural, such as databases")]
ObjectName = Annotated[str, _matching(r"[a-z0-9][-a-z0-9.]{0,252}", "the name of an object")]
LabelKey = Annotated[str, _matching(f"({_DOMAIN}/)?{_NAME}", "a key, such as example.com/tier")]
LabelValue = Annotated[
    str, _matching(f"({_NAME})?", "a label's value: up to 63 letters, digits and inner - _ .")
]
Finalizer = Annotated[
    str, _matching(f"{_DOMAIN}/{_NAME}", "a finalizer, such as example.com/finalizer")
]
KeyPrefix = Annotated[
    str,
    _matching(
        f"({_DOMAIN}/)?[A-Za-z0-9][-A-Za-z0-9_.]{{0,49}}",
        "the start of an annotation's key, such as example.com/external-",
    ),
]
AnyFinalizer = Annotated[
    str, _matching(f"({_DOMAIN}/)?{_NAME}", "a finalizer, such as example.com/finalizer")
]
FieldOwner = Annotated[str, _matching(r"[ -~]{1,128}", "up to 128 printable characters")]
