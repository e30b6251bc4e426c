"""What unquoted text in watches.yaml means, and how to write YAML for kubectl."""

import math
import re
from collections.abc import Iterable
from typing import Any

import yaml

TAG = "tag:yaml.org,2002:"
PLAIN_TAGS = ("!", "str", "int", "float", "bool", "null", "timestamp", "map", "seq")

_RESOLVER = yaml.resolver.Resolver()
_CONSTRUCTOR = yaml.constructor.SafeConstructor()
_GO_FLOAT = re.compile(r"[-+]?[0-9]+e[-+][0-9]+")
_NOT_TEXT_TO_GO = re.compile(r"[yYnN]|[-+]?[._]*[0-9][\w.+-]*")


def scalar_value(event: yaml.ScalarEvent) -> Any:
    """A JSON value: dates and the likes of 12:30 stay text. ValueError if there is none."""
    text = event.value
    if event.tag not in (None, "!"):
        kind = str(event.tag).removeprefix(TAG)
    elif not event.implicit[0]:
        return text
    elif _GO_FLOAT.fullmatch(text):
        kind = "float"
    else:
        tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
        kind = tag.removeprefix(TAG)
    if kind not in ("int", "float", "bool", "null") or ":" in text:
        return text
    try:
        construct = _CONSTRUCTOR.yaml_constructors[TAG + kind]
        value = construct(_CONSTRUCTOR, yaml.ScalarNode(TAG + kind, text))
        if kind != "float" or math.isfinite(value):
            return value
    except (ValueError, LookupError):
        pass
    raise ValueError(f"{text[:40]} cannot be read as a JSON {kind}; put it in quotes if it is text")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl reads a bare y as true and 1e3 as a number, though PyYAML does not.
        style = "|" if "\n" in data else "'" if _NOT_TEXT_TO_GO.fullmatch(data) else None
        return self.represent_scalar(TAG + "str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def format_documents(documents: Iterable[Any]) -> str:
    """YAML that kubectl reads back as the same values."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, explicit_start=True, width=100)
