"""Reads an object's Secrets and ConfigMaps. Their values live only as long as one step."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from statebook.config.watch import Dependency
from statebook.control.references import References
from statebook.kube.client.api import Api
from statebook.kube.resources import CONFIG_MAPS, SECRETS, Ref
from statebook.lifecycle.observation import MissingDependency, value_at
from statebook.lifecycle.tracker import digest
from statebook.styles.states.credentials import RunCredentials

RESOURCES = {"Secret": SECRETS, "ConfigMap": CONFIG_MAPS}

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")


@dataclass(frozen=True)
class Dependencies:
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    secrets: frozenset[str] = frozenset()
    digest: str = ""
    missing: tuple[MissingDependency, ...] = ()
    located: Mapping[str, Ref | MissingDependency] = field(default_factory=dict)
    changes: Mapping[Ref, int] = field(default_factory=dict)
    """As `References` had counted them before this was read."""
    credentials: RunCredentials = field(default_factory=RunCredentials)


def locate(
    api: Api, declared: Mapping[str, Dependency], obj: Mapping[str, Any]
) -> dict[str, Ref | MissingDependency]:
    """Leaves out an optional dependency that the object does not name."""
    namespace = obj["metadata"].get("namespace") or api.credentials.namespace
    located: dict[str, Ref | MissingDependency] = {}
    for key, dependency in declared.items():
        path = dependency.name_from or ()
        name = dependency.name or value_at(obj, path)
        if isinstance(name, str) and _NAME.fullmatch(name):
            located[key] = Ref(RESOURCES[dependency.kind], namespace, name)
        elif name not in (None, "") or not dependency.optional:
            problem = "is not set" if name in (None, "") else "is not a valid name"
            message = f"{'.'.join(path)} {problem}. It must name a {dependency.kind}."
            located[key] = MissingDependency(
                message, dependency.needed_for_deletion, needs_edit=True
            )
    return located


async def read_dependencies(
    api: Api,
    declared: Mapping[str, Dependency],
    located: Mapping[str, Ref | MissingDependency],
    references: References | None = None,
) -> Dependencies:
    named = [ref for ref in located.values() if isinstance(ref, Ref)]
    changes = references.changes(named) if references else {}
    values, digests, missing = {}, {}, []
    secrets: set[str] = set()
    for key, ref in located.items():
        dependency = declared[key]
        if isinstance(ref, MissingDependency):
            missing.append(ref)
        elif (found := await api.get(ref)) is None:
            message = f'Waiting for the {dependency.kind} "{ref.name}" in {ref.namespace}.'
            missing.append(MissingDependency(message, dependency.needed_for_deletion))
        else:
            values[key] = _decode(found)
            content = [found.get("data"), found.get("binaryData")]
            digests[key] = digest(content, key=found["metadata"]["uid"])
            if dependency.kind == "Secret":
                secrets |= set(values[key].values())
    combined = digest(digests) if digests else ""
    return Dependencies(
        values, frozenset(secrets - {""}), combined, tuple(missing), located, changes
    )


def _decode(obj: Mapping[str, Any]) -> dict[str, str]:
    data = obj.get("data") or {}
    plain, encoded = ({}, data) if obj["kind"] == "Secret" else (data, obj.get("binaryData") or {})
    return {**plain, **{key: _text_or_base64(value) for key, value in encoded.items()}}


def _text_or_base64(value: str | None) -> str:
    try:
        return base64.b64decode(value or "").decode()
    except UnicodeDecodeError:
        return value or ""
