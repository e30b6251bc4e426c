"""What a value or a key in YAML means to kubectl.

kubectl reads YAML with Go's yaml.v2 and turns the result into JSON. That follows neither YAML 1.1,
as PyYAML does, nor 1.2: `y` is true and `1e3` is a number, while `12:30` and dates are text.
"""

import base64
import math
import re
import struct
from decimal import Decimal
from typing import Any

from .yaml_tree import TAG

TAGS = ("!", "str", "int", "float", "bool", "null", "timestamp", "binary", "map", "seq")

_WORDS = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "on", "true")),
        (False, ("n", "no", "off", "false")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_DIGITS = "[0-9]+(_[0-9]+)*"
_FRACTION = re.compile(rf"\.{_DIGITS}([eE][-+]?{_DIGITS})?")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_INTEGERS = (
    (re.compile(r"([-+]?)(0|[1-9][0-9]{0,19})"), 10),
    (re.compile(r"([-+]?)0[oO]?([0-7]+)"), 8),
    (re.compile(r"([-+]?)0[xX]([0-9a-fA-F]+)"), 16),
    (re.compile(r"([-+]?)0[bB]([01]+)"), 2),
    (re.compile(r"0b([-+])([01]+)"), 2),
)
_INT64 = range(-(2**63), 2**63)
_TYPES: dict[str, list[type]] = {
    "int": [int],
    "float": [int, float],
    "bool": [bool],
    "null": [type(None)],
}


def value_of(event: Any) -> Any:
    """The JSON value of a scalar. ValueError if there is none."""
    value = _resolved(event)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError("JSON has no such float; put it in quotes")
        # JSON has one kind of number, so 1e3 reaches the API server as the integer 1000.
        whole = value.is_integer() and int(Decimal(repr(value))) in _INT64
        return int(Decimal(repr(value))) if whole else value
    return float(value) if isinstance(value, int) and value not in _INT64 else value


def key_of(event: Any) -> str:
    """A key is read as a value and then spelled as text, so `on` is "true" and `0x10` is "16"."""
    key = _resolved(event)
    if key is None or (isinstance(key, int) and key not in _INT64):
        raise ValueError("a key cannot be null or so large a number; put it in quotes")
    if isinstance(key, float):
        return _spelled(key)
    return str(key).lower() if isinstance(key, bool) else str(key)


def plain_value(text: str) -> Any:
    """Of text without quotes or a tag."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    number = text.replace("_", "")
    if text[0] == "." and not _FRACTION.fullmatch(text):
        return text
    for form, base in _INTEGERS:
        if match := form.fullmatch(number):
            value = int(match[1] + match[2], base)
            if value in _INT64 or (not match[1] and value < 2**64):
                return value
    return float(number) if _FLOAT.fullmatch(number) and math.isfinite(float(number)) else text


def _resolved(event: Any) -> Any:
    if event.tag is None:
        return event.value if event.style else plain_value(event.value)
    tag = event.tag.removeprefix(TAG)
    if tag == "binary":
        return _decoded(event.value)
    if tag not in _TYPES:
        return event.value
    if type(value := plain_value(event.value)) not in _TYPES[tag]:
        raise ValueError(f"it is no {tag}; remove the tag")
    return float(value) if tag == "float" else value


def _decoded(text: str) -> str:
    """Each byte that is not UTF-8 becomes a replacement character."""
    try:
        data = base64.b64decode(text.replace("\n", ""), validate=True)
    except ValueError:
        raise ValueError("!!binary takes base64") from None
    return re.sub("[\udc80-\udcff]", "\ufffd", data.decode(errors="surrogateescape"))


def _spelled(key: float) -> str:
    """With the fewest digits that tell it from other 32-bit floats."""
    if not math.isfinite(key := _as_32_bits(key)):
        return str(key).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{key:.{decimals}e}" for decimals in range(9))
    shortest = next(text for text in spellings if _as_32_bits(float(text)) == key)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _as_32_bits(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)
