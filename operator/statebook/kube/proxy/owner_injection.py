"""Makes the objects that a run writes its children.

Guarantees
- The owner is added in the very request that creates an object, so a crash leaves none without.
- It is never added to an object that existed, is retained, or had it removed.
- The requests that we add to a playbook's are made as the same user.
- A dry run shows the owner as the real write would, and records no child.

Assumptions
- The server ignores the resourceVersion of an apply that creates, and checks it otherwise. One
  that no object can have thus turns an apply into "create, or else conflict".

Caveats
- A body in YAML or protobuf is passed on as it is, and the owner follows in a second request.
"""

from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace

from statebook.kube.children import ChildSet
from statebook.kube.client.api import JSON, Api, ApiError, encode
from statebook.kube.client.ownership import Owner, retained, set_owned
from statebook.kube.proxy.calls import Answer, Call, Target, read_object
from statebook.kube.resources import Object

CREATING = ("POST", "PATCH", "PUT")
"""The methods with which a request can create an object."""

Send = Callable[[Call], Awaitable[Answer]]

_NO_OBJECTS_VERSION = "1"
_TRIES = 5
_VIEWS = ("Status", "Table", "PartialObjectMetadata")


class OwnerInjection:
    def __init__(
        self,
        api: Api,
        send: Send,
        owner: Owner,
        children: ChildSet,
        inject_on: Collection[str] = CREATING,
    ) -> None:
        """`inject_on` names the methods whose new objects get the owner."""
        self._api, self._send, self._owner, self._children = api, send, owner, children
        self._inject_on = inject_on

    def concerns(self, call: Call, target: Target) -> bool:
        if not target.is_lasting or call.upgrade or "watch" in call.query:
            return False
        if target.subresource:
            return target.subresource == "scale" and call.method != "GET"
        return call.method == "POST" if target.name is None else not self._is_owner(target)

    async def handle(self, call: Call, target: Target) -> Answer:
        if "protobuf" in call.headers.get("Accept", ""):
            call = replace(call, headers=call.headers.copy())
            call.headers["Accept"] = JSON
        if call.is_dry_run:
            whole = not target.subresource
            return (await self._write(call, target))[0] if whole else await self._send(call)
        if target.subresource:
            return await self._scale(call, target)
        if call.method == "GET":
            return await self._read(call, target)
        if call.method == "DELETE":
            answer = await self._send(call)
            if answer.status < 300 or answer.status == 404:
                self._children.remove(target.ref())
            return answer
        answer, keep = await self._write(call, target)
        if (written := _stored(answer)) is not None:
            ref = target.ref(written["metadata"]["name"])
            self._children.add(ref, written)
            created = answer.status == 201 and call.method in self._inject_on
            if retained(written) or keep or created:
                await set_owned(
                    self._api_for(call), self._owner, ref, written, not retained(written)
                )
        return answer

    def _api_for(self, call: Call) -> Api:
        return self._api.with_headers(call.impersonation)

    def _is_owner(self, target: Target) -> bool:
        ours, ref = self._owner.ref, target.ref()
        return (str(ref.resource), *ref[1:]) == (str(ours.resource), *ours[1:])

    async def _read(self, call: Call, target: Target) -> Answer:
        """Finds the children of a run that crashed before they were recorded."""
        answer = await self._send(call)
        if target.ref() not in self._children:
            found = _stored(answer)
            if found and self._owner.owns(found) and "deletionTimestamp" not in found["metadata"]:
                self._children.add(target.ref(), found)
        return answer

    async def _scale(self, call: Call, target: Target) -> Answer:
        """Scaling makes nothing a child, but scaling a child is no drift."""
        answer = await self._send(call)
        if target.ref() in self._children:
            with suppress(ApiError):  # the scaling is done; at worst a drift run follows
                if live := await self._api_for(call).get(target.ref()):
                    self._children.add(target.ref(), live)
        return answer

    async def _write(self, call: Call, target: Target) -> tuple[Answer, bool]:
        """Also says whether the object had our owner and is meant to keep it."""
        sent = read_object(call.body)
        if call.method == "POST":
            injects = call.method in self._inject_on
            return await self._send(
                self._with_owner(call, target, sent) if injects else call
            ), False
        if not (call.is_apply or call.method == "PUT") or _drops_owner_on_purpose(call, sent):
            return await self._send(call), False
        own_version = sent is not None and bool(sent["metadata"].get("resourceVersion"))
        for _ in range(_TRIES):
            try:
                live = await self._api_for(call).get(target.ref())
            except ApiError as error:
                if error.status != 403:
                    raise
                return await self._send(call), False
            if live is not None and (retained(live) or not self._owner.owns(live)):
                return await self._send(call), False
            if live is None and call.method not in self._inject_on:
                return await self._send(call), False
            version = live["metadata"]["resourceVersion"] if live else _NO_OBJECTS_VERSION
            pinned = None if own_version or not call.is_apply else version
            answer = await self._send(self._with_owner(call, target, sent, pinned))
            if not (pinned and answer.status == 409 and b"has been modified" in answer.body):
                break
        return answer, live is not None

    def _with_owner(
        self, call: Call, target: Target, sent: Object | None, version: str | None = None
    ) -> Call:
        if sent is None or retained(sent):
            return call
        metadata = {**sent["metadata"], **self._owner.added_to(sent, target.namespace)}
        if version:
            metadata["resourceVersion"] = version
        return replace(call, body=encode({**sent, "metadata": metadata}))


def _drops_owner_on_purpose(call: Call, sent: Object | None) -> bool:
    """A replacement that has a uid was read first, so whatever it lacks was taken off."""
    return call.method == "PUT" and (sent is None or "uid" in sent["metadata"])


def _stored(answer: Answer) -> Object | None:
    obj = read_object(answer.body) if answer.status < 300 else None
    return obj if obj and obj["metadata"].get("uid") and obj.get("kind") not in _VIEWS else None
