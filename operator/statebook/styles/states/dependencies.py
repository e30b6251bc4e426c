"""Reads an object's dependencies. Their values live only as long as one step."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from statebook.config.status_schema import STATUS_FIELDS
from statebook.config.watch import Dependency
from statebook.control.object_limits import readable
from statebook.control.references import References
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Object, Ref
from statebook.kube.secrets import decoded
from statebook.lifecycle.observation import Context, MissingDependency, status_of, value_at
from statebook.lifecycle.protection import is_protected
from statebook.lifecycle.related import Chain, Related, Use, title_of, used_by
from statebook.lifecycle.stored import UnreadableRecordError, read_record
from statebook.lifecycle.tracker import digest
from statebook.lifecycle.waiting import condition_holds
from statebook.styles.states.credentials import RunCredentials
from statebook.styles.states.dependency_kinds import served_kind

_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_ANY_NAME = re.compile(r"(?!\.\.?$)[^/%\s\x00-\x1f]{1,253}")
"""Some kinds, such as ClusterRole, take any name that fits into a URL's path."""

Located = Mapping[str, Ref | MissingDependency]


@dataclass(frozen=True)
class Dependencies:
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """A Secret's or ConfigMap's data, and of any other kind the object."""
    secrets: frozenset[str] = frozenset()
    digest: str = ""
    missing: tuple[MissingDependency, ...] = ()
    located: Located = field(default_factory=dict)
    changes: Mapping[Ref, int] = field(default_factory=dict)
    """As `References` had counted them before this was read."""
    credentials: RunCredentials = field(default_factory=RunCredentials)
    related: tuple[Related, ...] = ()
    unwatched: bool = False
    """No watch will tell when the wait is over: a permission or a CRD is lacking."""

    @property
    def awaited(self) -> bool:
        return bool(self.missing) or any(each.unmet for each in self.related)

    def into(self, context: Context) -> Context:
        return replace(
            context, dependencies=self.digest, missing=self.missing, related=self.related
        )


@dataclass(frozen=True)
class View:
    """All that a dependency means to a user. It is equal for users to whom it means the same."""

    dependency: Dependency
    ref: Ref
    finalizer: str
    is_itself: bool

    def __call__(self, obj: Object | None) -> tuple[str | None, Related]:
        dependency, ref = self.dependency, self.ref
        where = f" in {ref.namespace}" if ref.namespace else ""
        related = Related(f'the {dependency.kind} "{ref.name}"{where}')
        if dependency.protect and not self.is_itself:  # it would wait for its own end
            use = Use(*ref.resource, ref.name, dependency.protect, ref.namespace)
            related = replace(related, use=use)
        if obj is None:
            return None, related
        uid, wanted = obj["metadata"]["uid"], dependency.wait_for
        return digest(_content(dependency, obj), key=uid), replace(
            related,
            identity=digest(uid),
            deleting=related.use is not None and "deletionTimestamp" in obj["metadata"],
            unmet=wanted if wanted and not condition_holds(obj, wanted) else None,
            protected=related.use is not None and is_protected(obj, self.finalizer),
            chains=tuple(_chains(obj)) if wanted or related.use else (),
        )


async def locate(api: Api, declared: Mapping[str, Dependency], obj: Mapping[str, Any]) -> Located:
    """Leaves out an optional dependency that the object does not name."""
    located: dict[str, Ref | MissingDependency] = {}
    for key, dependency in declared.items():
        path, needed = dependency.name_from or (), dependency.needed_for_deletion
        name = dependency.name or value_at(obj, path)
        if name in (None, "") and dependency.optional:
            continue
        valid = _NAME if dependency.holds_data else _ANY_NAME
        if not isinstance(name, str) or not valid.fullmatch(name):
            problem = "is not set" if name in (None, "") else "is not a valid name"
            message = f"{'.'.join(path)} {problem}. It must name a {dependency.kind}."
            located[key] = MissingDependency(message, needed, needs_edit=True)
        elif served := await served_kind(api, dependency):
            own = None if dependency.operator_namespace else obj["metadata"].get("namespace")
            namespace = dependency.namespace or own or api.credentials.namespace
            located[key] = Ref(served.resource, namespace if served.namespaced else None, name)
        else:
            message = f"Waiting for the CRD of {dependency.kind} in {dependency.api_version}."
            located[key] = MissingDependency(message, needed)
    return located


async def read_dependencies(
    api: Api,
    declared: Mapping[str, Dependency],
    located: Located,
    user: Ref,
    references: References | None = None,
) -> Dependencies:
    """With `references`, which must follow them, only a change that matters wakes `user`.

    Without, one that we may not read is an error, because the operator may well be allowed to.
    """
    named = [ref for ref in located.values() if isinstance(ref, Ref)]
    changes = references.changes(named) if references else {}
    values, digests, missing, related = {}, {}, [], []
    secrets, unwatched = set[str](), False
    for key, ref in located.items():
        dependency = declared[key]
        if isinstance(ref, MissingDependency):
            missing.append(ref)
            unwatched |= not ref.needs_edit
            continue
        view = View(dependency, ref, used_by(str(user.resource), user.namespace), ref == user)
        found, refusal = None, None
        try:
            found = await api.get(ref)
        except ApiError as error:
            if error.status != 403 or references is None:
                raise
            refusal, unwatched = error, True
        content, standing = view(found)
        related.append(standing)
        if references and not refusal:
            references.narrow(user, ref, view, (content, standing), changes[ref])
        if found is None:
            message = f"Waiting for {standing.shown}."
            if refusal:
                message = f"Cannot read {standing.shown}: {refusal}. Grant that to the operator."
            missing.append(
                MissingDependency(message, dependency.needed_for_deletion, bool(refusal))
            )
            continue
        digests[key] = content
        values[key] = _decode(found) if dependency.holds_data else _whole(found)
        if dependency.holds_data and dependency.kind == "Secret":
            secrets |= set(values[key].values())
    found_now = Dependencies(
        values=values,
        secrets=frozenset(secrets - {""}),
        digest=digest(digests) if digests else "",
        missing=tuple(missing),
        located=located,
        changes=changes,
        related=tuple(related),
    )
    unwatched |= found_now.awaited and references is not None and not references.unchanged(changes)
    return replace(found_now, unwatched=unwatched)


def _content(dependency: Dependency, obj: Object) -> object:
    """What counts as a change. It is hashed into trackers, so its form must stay as it is."""
    if dependency.fields:
        return [value_at(obj, path) for path in sorted(dependency.fields)]
    if dependency.holds_data:
        return [obj.get("data"), obj.get("binaryData")]
    status = {key: value for key, value in status_of(obj).items() if key not in STATUS_FIELDS}
    rest = {key: value for key, value in obj.items() if key not in ("apiVersion", "metadata")}
    return rest | {"status": status}


def _chains(obj: Object) -> Iterator[Chain]:
    if (stored := status_of(obj).get("statebook")) is not None:
        yield (title_of(obj),)
        with suppress(UnreadableRecordError):
            yield from ((title_of(obj), *chain) for chain in read_record(stored).awaits)


def _whole(obj: Object) -> Object:
    metadata = {key: value for key, value in obj["metadata"].items() if key != "managedFields"}
    return readable(obj | {"metadata": metadata})


def _decode(obj: Mapping[str, Any]) -> dict[str, Any]:
    data = obj.get("data") or {}
    plain, encoded = ({}, data) if obj["kind"] == "Secret" else (data, obj.get("binaryData") or {})
    return {**plain, **decoded(encoded)}
