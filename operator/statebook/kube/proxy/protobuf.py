"""Reads and extends the metadata of an object in Kubernetes' protobuf, as client-go sends it.

No schema is needed. Every kind has its metadata in field 1, and a parser merges a message that
occurs twice, so an addition is only appended and the rest stays byte for byte.
"""

import base64
from collections.abc import Mapping

from statebook.kube.resources import Object

MAGIC = b"k8s\x00"

# Field numbers, from apimachinery's generated.proto: the envelope's, an object's, its metadata's.
_OBJECT = 2
_METADATA = 1
_TEXTS = {"name": 1, "uid": 5, "resourceVersion": 6}
_ANNOTATIONS, _ENTRY = 12, {"key": 1, "value": 2}
_REFERENCES, _REFERENCE = 13, {"kind": 1, "name": 3, "uid": 4, "apiVersion": 5}

_DATA, _STRING_DATA = 2, 4  # of a Secret

_VARINT, _BYTES = 0, 2
_MOST_FIELDS = 20_000
"""In one message. Reading more would hold up the event loop."""


def read_metadata(body: bytes) -> Object | None:
    """The part that ownership depends on, as in JSON. None if it is ill-formed."""
    try:
        obj = _fields(body.removeprefix(MAGIC))[_OBJECT][-1]
        fields = _fields(b"".join(_fields(obj)[_METADATA]))
        entries = [_texts(_fields(each), _ENTRY) for each in fields.get(_ANNOTATIONS, ())]
        references = [_texts(_fields(each), _REFERENCE) for each in fields.get(_REFERENCES, ())]
        annotations = {entry["key"]: entry.get("value", "") for entry in entries}
        return {**_texts(fields, _TEXTS), "annotations": annotations, "ownerReferences": references}
    except (LookupError, ValueError):
        return None


def read_secret(body: bytes) -> Object | None:
    """A Secret's data and stringData, as in JSON. None if it is ill-formed."""
    try:
        fields = _fields(_fields(body.removeprefix(MAGIC))[_OBJECT][-1])
        entries = [_fields(each) for n in (_DATA, _STRING_DATA) for each in fields.get(n, ())]
        values = {entry[1][-1].decode(): entry.get(2, [b""])[-1] for entry in entries}
    except (LookupError, ValueError):
        return None
    return {"data": {key: base64.b64encode(value).decode() for key, value in values.items()}}


def add_metadata(body: bytes, annotations: Mapping[str, str], references: list[Object]) -> bytes:
    """For a body that `read_metadata` could read."""
    entries = [{"key": key, "value": value} for key, value in annotations.items()]
    added = b"".join(_field(_ANNOTATIONS, _message(entry, _ENTRY)) for entry in entries)
    added += b"".join(_field(_REFERENCES, _message(each, _REFERENCE)) for each in references)
    envelope = _fields(body.removeprefix(MAGIC))
    envelope[_OBJECT][-1] += _field(_METADATA, added)
    return MAGIC + b"".join(_field(number, values[-1]) for number, values in envelope.items())


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """Its strings and messages, by field number. Numbers and booleans are passed over."""
    fields: dict[int, list[bytes]] = {}
    at = 0
    for _ in range(_MOST_FIELDS):
        if at == len(message):
            return fields
        tag, at = _read_varint(message, at)
        value, at = _read_varint(message, at)
        if tag & 7 == _BYTES:
            fields.setdefault(tag >> 3, []).append(message[at : at + value])
            at += value
        elif tag & 7 != _VARINT:
            raise ValueError("a wire type that Kubernetes does not use")
    raise ValueError("too many fields")


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        value |= (message[at + index] & 0x7F) << (7 * index)
        if message[at + index] < 0x80:
            return value, at + index + 1
    raise ValueError("a number of over 64 bits")


def _texts(fields: Mapping[int, list[bytes]], numbers: Mapping[str, int]) -> dict[str, str]:
    """Go writes an empty string for a field that is not set."""
    found = {name: fields.get(number, [b""])[-1] for name, number in numbers.items()}
    return {name: value.decode() for name, value in found.items() if value}


def _message(texts: Mapping[str, str], numbers: Mapping[str, int]) -> bytes:
    return b"".join(_field(numbers[name], text.encode()) for name, text in texts.items())


def _field(number: int, value: bytes) -> bytes:
    return _varint(number << 3 | _BYTES) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
