"""Notes the data of the Secrets that a run reads or writes, so that its output can be masked.

Guarantees
- Data is noted before the request goes on, or before the run gets the answer that holds it.
- Compression ends at the proxy in both directions, so it hides nothing.

Caveats
- The data of a write in CBOR is noted only from its answer.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import yaml

from statebook.kube.client.api import JSON
from statebook.kube.nesting import decode
from statebook.kube.proxy import protobuf
from statebook.kube.proxy.bodies import LARGEST_READ
from statebook.kube.proxy.calls import Answer, Call
from statebook.kube.proxy.owner_injection import Send
from statebook.kube.secrets import decoded

Entries = list[tuple[str, str]]
"""Keys and their values. One key may come from many Secrets."""
OnSecrets = Callable[[Entries], Awaitable[None]]

_PATH = re.compile(
    r"/api/v1/(watch/)?(namespaces/[^/]+/)?(secrets(/[^/]+)?|serviceaccounts/[^/]+/token)/?"
)
_BINARY = re.compile(r"application/(vnd\.kubernetes\.protobuf|cbor(-seq)?)")
_PATCHED = re.compile(r"/(data|stringData)(?:/(.+))?")
_READ_AT_ONCE = 32 * 1024


def shows_secrets(call: Call) -> bool:
    return bool(_PATH.fullmatch(unquote(call.path)))


class Sightings:
    def __init__(self, on_secrets: OnSecrets, send: Send) -> None:
        self._on_secrets, self._send = on_secrets, send

    async def send(self, call: Call) -> Answer:
        if not shows_secrets(call):
            return await self._send(call)
        if len(call.body) <= LARGEST_READ:
            await self.note(call.body)
        answer = await self._send(in_json(call))
        await self.note(answer.body)
        return answer

    async def note(self, body: bytes) -> None:
        """`body` is one document, or one event of a watch."""
        large = len(body) > _READ_AT_ONCE
        if entries := await asyncio.to_thread(_entries, body) if large else _entries(body):
            await self._on_secrets(entries)


def in_json(call: Call) -> Call:
    """Every client that asks for a binary format reads JSON too."""
    headers = call.headers.copy()
    headers["Accept"] = _BINARY.sub(JSON, headers.get("Accept", JSON))
    return replace(call, headers=headers)


def _entries(body: bytes) -> Entries:
    if body.startswith(protobuf.MAGIC):
        document: Any = protobuf.read_secret(body)
    else:
        try:
            document = decode(body)
        except ValueError:
            document = _yaml(body)
    if isinstance(document, list):
        return [entry for step in document for entry in _in_secret(_as_merge_patch(step))]
    if not isinstance(document, dict):
        return []
    # Itself, a list's items, a table's rows or an event's object, which may be a table again.
    found, pending = Entries(), [document]
    while pending:
        if isinstance(each := pending.pop(), dict):
            found += _in_secret(each)
            inner = [each.pop(key, None) for key in ("items", "rows", "object")]
            pending += (x for part in inner for x in (part if isinstance(part, list) else [part]))
    return found


def _yaml(body: bytes) -> Any:
    """By the parser in Python, since nesting can overflow the stack of the one in C."""
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        return yaml.safe_load(body)
    return None


def _as_merge_patch(step: Any) -> dict[str, Any]:
    found = _PATCHED.fullmatch(str(step.get("path"))) if isinstance(step, dict) else None
    if found is None:
        return {}
    return {found[1]: {found[2]: step.get("value")} if found[2] else step.get("value")}


def _in_secret(obj: dict[str, Any]) -> Iterator[tuple[str, str]]:
    def texts(field: str) -> dict[str, str]:
        items = obj[field].items() if isinstance(obj.get(field), dict) else ()
        return {str(key): value for key, value in items if isinstance(value, str)}

    if "token" in (status := texts("status")):  # a TokenRequest's
        yield "token", status["token"]
    for key, value in (*decoded(texts("data")).items(), *texts("stringData").items()):
        yield key, value
        if key == ".dockerconfigjson":
            yield from _registry_logins(value)


def _registry_logins(text: str) -> Iterator[tuple[str, str]]:
    """Playbooks take this one apart."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        for login in json.loads(text)["auths"].values():
            yield from ((key, value) for key, value in login.items() if isinstance(value, str))
