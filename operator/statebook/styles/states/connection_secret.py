"""Reads and writes an object's connection Secret.

Guarantees
- Every write names the version that was read. So of two operators that each make a password, as
  around a crash, one stores its own, and the other's run fails before it can use another.
- A Secret that is someone else's is never written or deleted.
- The Secret is deleted before its object goes, unless it is orphaned or retained. So one that was
  made for an earlier object of the same name was left or restored on purpose, and is taken over.

Caveats
- A restored Secret that the garbage collector has reached must be made again. A crash between those
  two requests loses its values, and the next run makes new ones.
"""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from statebook.control import metrics
from statebook.errors import StatebookError
from statebook.kube.children import ChildSet
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.metadata_patch import remove_finalizers
from statebook.kube.client.ownership import OWNER, Owner, retained, set_owned
from statebook.kube.resources import SECRETS, Object, Ref, finalizers
from statebook.kube.secrets import MADE_FOR, decoded, encoded

FINALIZER = "statebook.dev/connection"

_TRIES = 6

Data = Mapping[str, str]
"""In base64, as it is stored."""


@dataclass(frozen=True)
class Connection:
    """What one step found."""

    names: tuple[str, ...] = ()
    """To record before a run. The last is the one to write."""
    secrets: Mapping[str, Object] = field(default_factory=dict, repr=False)
    """Those that exist."""
    keep: bool = False
    """Whether it gets the finalizer."""

    @property
    def data(self) -> Data:
        found = (self.secrets[name] for name in self.names if name in self.secrets)
        return next(found, {}).get("data") or {}

    def with_values(self, values: Mapping[str, str | None]) -> "Connection":
        """As the next playbook of a preview would find it."""
        secret = {"metadata": {}, "data": _merged(self.data, values)}
        return replace(self, names=self.names[-1:], secrets=dict.fromkeys(self.names[-1:], secret))


def _merged(data: Data, values: Mapping[str, str | None]) -> Data:
    changes = {key: None if text is None else encoded(text) for key, text in values.items()}
    return {key: item for key, item in {**data, **changes}.items() if item is not None}


def secret_ref(api: Api, owner: Owner, name: str) -> Ref:
    return Ref(SECRETS, owner.ref.namespace or api.credentials.namespace, name)


def is_ours(owner: Owner, secret: Object) -> bool:
    if owner.owns(secret):
        return True
    made_for = (secret["metadata"].get("annotations") or {}).get(MADE_FOR)
    unclaimed = not secret["metadata"].get("ownerReferences") or owner.predecessor_in(secret)
    return made_for == owner.annotations[OWNER] and bool(unclaimed)


def is_held(secret: Object) -> bool:
    """It was deleted, and our finalizer keeps it."""
    return "deletionTimestamp" in secret["metadata"] and FINALIZER in finalizers(secret)


async def free(api: Api, secret: Object) -> Object | None:
    """Takes our finalizer off. Returns what is then there."""
    ref = Ref.of(SECRETS, secret)
    await remove_finalizers(api, ref, secret, [FINALIZER])
    return await api.get(ref)


async def free_all(api: Api, owner: Owner, names: Iterable[str]) -> None:
    """For an object that goes without its operator. The garbage collector does the rest."""
    for name in names:
        secret = await api.get(secret_ref(api, owner, name))
        if secret and is_ours(owner, secret) and FINALIZER in finalizers(secret):
            await remove_finalizers(api, Ref.of(SECRETS, secret), secret, [FINALIZER])


async def release_connection(api: Api, owner: Owner, names: Iterable[str], orphan: bool) -> None:
    """For an object that is about to go."""
    for name in names:
        ref = secret_ref(api, owner, name)
        try:
            secret = await api.get(ref)
        except ApiError as error:
            if error.status != 403:
                raise
            continue  # as when the key has left watches.yaml, and the permission with it
        if secret and is_ours(owner, secret):
            await _let_go(api, owner, secret, orphan)


async def _let_go(api: Api, owner: Owner, secret: Object, orphan: bool = False) -> None:
    ref = Ref.of(SECRETS, secret)
    if FINALIZER in finalizers(secret):
        await remove_finalizers(api, ref, secret, [FINALIZER])
    if orphan or retained(secret):
        await set_owned(api, owner, ref, secret, False)
        return
    try:
        await api.request("DELETE", ref.path, {"preconditions": {"uid": secret["metadata"]["uid"]}})
    except ApiError as error:
        if error.status not in (403, 404, 409):  # the garbage collector makes up for a 403
            raise


class ConnectionWriter:
    """For one run. The Secret counts as a child, so that a change by someone else is drift."""

    def __init__(
        self,
        api: Api,
        owner: Owner,
        found: Connection,
        children: ChildSet,
        deleting: bool,
        preview: bool = False,
    ) -> None:
        self._api, self._owner, self._found, self._children = api, owner, found, children
        self._deleting, self._preview, self._data = deleting, preview, found.data
        self.name = found.names[-1] if found.names else None
        self._live = found.secrets.get(self.name or "")

    @property
    def values(self) -> dict[str, str]:
        return decoded(self._data)

    async def open(self) -> None:
        """Before the playbook, and after `names` are recorded: finishes a rename or a takeover."""
        if self._deleting or self._preview:
            return
        await self._store(self._data)
        for name in self._found.names[:-1]:
            await _let_go(self._api, self._owner, self._found.secrets[name])
            self._children.remove(secret_ref(self._api, self._owner, name))

    async def save(self, values: Mapping[str, str | None]) -> None:
        data = _merged(self._data, values)
        if self._preview:
            self._data = data
        # Its namespace may be going, and a clean-up must not fail for want of a new Secret.
        elif data != self._data and (self._live or not self._deleting):
            await self._store(data)

    def unwritten(self) -> str:
        """For a preview: a diff of what a real run would have written, without the values."""
        stored = (self._live or {}).get("data") or {}
        if self.name is None or stored == self._data:
            return ""
        lines = [f"--- before: Secret {self.name}", f"+++ after: Secret {self.name}"]
        for key in sorted(stored.keys() | self._data.keys()):
            if stored.get(key) != self._data.get(key):
                lines += [f"-{key}: ********"] if key in stored else []
                lines += [f"+{key}: ******** (new)"] if key in self._data else []
        return "\n".join(lines) + "\n"

    async def _store(self, data: Data) -> None:
        if self.name is None:
            return
        ref = secret_ref(self._api, self._owner, self.name)
        for failures in range(_TRIES):
            try:
                if failures:
                    await self._reread(ref, data)
                await self._write(ref, data)
                break
            except ApiError as error:
                passing = error.status in (0, 404, 409, 429) or error.status >= 500
                if not passing or failures == _TRIES - 1:
                    message = f'cannot write the connection Secret "{ref.name}": {error}'
                    raise StatebookError(message) from error
                if error.status not in (404, 409):
                    await asyncio.sleep(max(0.25 * 2**failures, error.retry_after))
        self._data = data
        if self._live:
            self._children.add(ref, self._live)
        else:
            self._children.remove(ref)

    async def _reread(self, ref: Ref, data: Data) -> None:
        """A write that got no answer may have been made, so `data` is no surprise either."""
        known = ((self._live or {}).get("data") or {}, data)
        live = await self._api.get(ref)
        if live and not (is_ours(self._owner, live) and (live.get("data") or {}) in known):
            raise StatebookError(f'someone else wrote the connection Secret "{ref.name}" meanwhile')
        self._live = live

    async def _write(self, ref: Ref, data: Data) -> None:
        if self._live and is_held(self._live) and not self._owner.owns(self._live):
            await remove_finalizers(self._api, ref, self._live, [FINALIZER])
            await self._reread(ref, data)
        live = self._live or {"metadata": {}}
        stored, metadata = live.get("data") or {}, self._metadata(ref, live)
        if self._live is None and data:
            metadata |= {"name": ref.name, "namespace": ref.namespace}
            self._live = await self._api.create(SECRETS, {"metadata": metadata, "data": data})
        elif self._live and (metadata or data != stored):
            patch = {"metadata": metadata, "data": dict.fromkeys(stored) | dict(data)}
            self._live = await self._api.amend(ref, live, patch)
        else:
            return
        metrics.CONNECTION_WRITES.labels(self._owner.kind).inc()

    def _metadata(self, ref: Ref, live: Object) -> Object:
        """What it lacks."""
        owner, change = self._owner, Object()
        if (live["metadata"].get("annotations") or {}).get(MADE_FOR) != owner.annotations[OWNER]:
            change["annotations"] = {MADE_FOR: owner.annotations[OWNER]}
        if not owner.owns(live) and not retained(live):
            change |= owner.added_to({"metadata": {}}, ref.namespace)  # in a predecessor's place
        going = "deletionTimestamp" in live["metadata"]
        if self._found.keep and not going and FINALIZER not in finalizers(live):
            change["finalizers"] = [*finalizers(live), FINALIZER]
        return change
