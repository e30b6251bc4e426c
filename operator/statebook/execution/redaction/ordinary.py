"""Tells the secrets in a Secret from the ordinary values that are kept beside them.

To mask "admin", "5432" and "true" wherever they occur would hide nothing, and spoil every message.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

_SECRET_KEY = re.compile(r"pass|pw|secret|token|key|credential|auth|salt|(?<![a-z])pin", re.I)
_NAMING_KEY = re.compile(r"(name|user|owner|database|namespace|host)\Z", re.I)
_NEVER_SECRET = re.compile(r".{0,3}|true|false|null|none", re.I | re.S)
_ORDINARY = re.compile(r".{0,5}|[A-Za-z][a-z]{0,10}|\d{1,3}(\.\d{1,3}){1,3}", re.S)
"""Anything very short, a word, a version or an IPv4 address."""


def names_in(obj: Mapping[str, Any]) -> set[str]:
    """Those that a playbook may give to a database or a user, and that messages need to show."""
    spec = obj["spec"] if isinstance(obj.get("spec"), dict) else {}
    texts = (obj["metadata"].get("name"), obj["metadata"].get("namespace"), *spec.values())
    return {text for text in texts if isinstance(text, str)}


def secrets_among(entries: Iterable[tuple[str, str]], public: Container[str] = ()) -> Iterator[str]:
    """`entries` are keys and values. `public` are names that the object itself shows."""
    for key, value in entries:
        if _SECRET_KEY.search(key):
            ordinary = bool(_NEVER_SECRET.fullmatch(value.strip()))
        else:
            named = _NAMING_KEY.search(key) and value in public
            ordinary = bool(named or _ORDINARY.fullmatch(value.strip()))
        if not ordinary:
            yield value
