"""Sandboxed Jinja2 templates of YAML, in which a value can never become structure.

An expression renders as a random token. The YAML is parsed with the tokens in it, and only then
are they exchanged for the values. So text such as `a: b`, `007` or `{{ x }}` needs no quoting.
"""

import json
import re
import secrets
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from statebook.config.files.documents import read_text
from statebook.config.files.manifests import parse_manifests
from statebook.config.files.mistakes import Mistakes, shown
from statebook.errors import ConfigError, StatebookError

_OMIT = object()
_VALUES = "rendered values"
"""No template can spell this variable."""


class TemplateError(StatebookError):
    """The template cannot be rendered with these variables."""


class Template:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._compiled = _SANDBOX.from_string(read_text(path))
        except jinja2.TemplateSyntaxError as error:
            raise ConfigError(f"{shown(path)}:{error.lineno}: {error.message}") from None

    def render(self, variables: Mapping[str, Any]) -> Any:
        """The one YAML document that it renders, as JSON values."""
        values, mistakes = _Values(), Mistakes(self.path)
        try:
            text = self._compiled.render({**variables, _VALUES: values})
            documents = parse_manifests(text, mistakes, keys_as_written=True)
            if len(documents) > 1:
                raise ValueError("it renders more than one YAML document")
            return values.restore(documents[0].value if documents else {})
        except ConfigError as error:
            raise TemplateError(f"{error} (the line is that of the rendered text)") from None
        except Exception as error:  # A template is a program, and can raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f":{frame.lineno}" for frame in frames if frame.filename == "<template>"]
            raise TemplateError(f"{shown(self.path)}{''.join(lines[-1:])}: {error}") from None


class _Values:
    def __init__(self) -> None:
        self._mark = f"v{secrets.token_hex(12)}"
        self._token = re.compile(f"{self._mark}_([0-9]+)_")
        self._values: list[Any] = []

    def token_for(self, value: Any) -> str:
        self._values.append(value if value is _OMIT else _plain(value))
        return f"{self._mark}_{len(self._values) - 1}_"

    def restore(self, node: Any) -> Any:
        if isinstance(node, dict):
            pairs = ((self._within(key), self.restore(value)) for key, value in node.items())
            return {key: value for key, value in pairs if value is not _OMIT}
        if isinstance(node, list):
            return [item for item in map(self.restore, node) if item is not _OMIT]
        if not isinstance(node, str):
            return node
        whole = self._token.fullmatch(node)
        return self.restore(self._values[int(whole[1])]) if whole else self._within(node)

    def _within(self, text: str) -> str:
        def as_text(token: re.Match[str]) -> str:
            if (value := self.restore(token[0])) is _OMIT:
                raise ValueError("omit must be a whole value, not part of a key or a text")
            return value if isinstance(value, str) else _to_json(value)

        if self._mark in self._token.sub("", text).lower():
            raise ValueError("a filter cannot be applied to rendered text; filter the values in it")
        return self._token.sub(as_text, text)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not _OMIT}
    if isinstance(value, list | tuple | range | Iterator):
        return [_plain(item) for item in value if item is not _OMIT]
    if isinstance(value, str | jinja2.Undefined):
        return str(value)  # Undefined raises, with the name that is missing.
    json.dumps(value, allow_nan=False)
    return value


def _to_json(value: Any) -> str:
    return json.dumps(_plain(value), sort_keys=True, ensure_ascii=False, separators=(",", ":"))


@jinja2.pass_context
def _finalize(context: Context, value: Any) -> str:
    values: _Values = context[_VALUES]
    return values.token_for(value)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`spec.items` and `spec.values` are fields before they are methods."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


class _Missing(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """An error wherever it is used, except that `spec.a.b | default(1)` works without `a`."""


def _absent(value: Any) -> bool:
    """An absent `spec.items` is found as the mapping's method, and is absent all the same."""
    return isinstance(value, jinja2.Undefined) or callable(value)


def _default(value: Any, fallback: Any = "", boolean: bool = False) -> Any:
    return fallback if _absent(value) or (boolean and not value) else value


_SANDBOX = _Sandbox(undefined=_Missing, finalize=_finalize)
_SANDBOX.globals["omit"] = _OMIT
_SANDBOX.tests.update(undefined=_absent, defined=lambda value: not _absent(value))
_SANDBOX.filters.update(
    combine=lambda mapping, other: {**mapping, **other},
    d=_default,
    default=_default,
    from_json=json.loads,
    to_json=_to_json,
    # People write this to protect a value from YAML. Here it would turn the value into text.
    tojson=lambda value: value,
)
