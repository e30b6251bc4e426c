"""Makes the objects that a run writes its children.

Guarantees
- The owner is added in the very request that creates an object, so a crash leaves none without.
- It is never added to an object that existed, is retained, or had it removed.
- An apply or a replacement that was written without regard to the owner keeps it. That goes for a
  deleted predecessor too, whose children are thus collected whichever of us is quicker.
- The requests that we add to a playbook's are made as the same user.
- A dry run shows the owner as the real write would, and records no child.

Assumptions
- The server ignores the resourceVersion of an apply that creates, and checks it otherwise. One
  that no object can have thus turns an apply into "create, or else conflict".

Caveats
- A body in YAML or CBOR is passed on as it is, and the owner follows in a second request.
"""

import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import replace

from statebook.kube.children import ChildSet
from statebook.kube.client.api import JSON, Api, ApiError
from statebook.kube.client.ownership import RETAIN, Owner, helm_release_of, retained, set_owned
from statebook.kube.proxy.bodies import read_json, read_sent, with_metadata
from statebook.kube.proxy.calls import Answer, Call, Target
from statebook.kube.proxy.reliance import Reliance
from statebook.kube.resources import Object, Ref

log = logging.getLogger(__name__)

CREATING = ("POST", "PATCH", "PUT")
"""The methods with which a request can create an object."""

Send = Callable[[Call], Awaitable[Answer]]

_NO_OBJECTS_VERSION = "1"
_JUST_GONE = {"metadata": {"uid": "", "deletionTimestamp": ""}}
_TRIES = 5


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
        self._reliance = Reliance(owner, children)

    def concerns(self, call: Call, target: Target) -> bool:
        if not target.is_lasting or call.is_stream:
            return False
        if target.subresource:
            return target.subresource == "scale" and call.method != "GET"
        return call.method != "GET" if target.name is None else not self._is_owner(target)

    async def before_passing(self, call: Call, target: Target) -> None:
        """For a call that is no concern, and whose answer is therefore streamed unread."""
        if target.is_lasting and target.name is None and not call.is_stream:
            await self._reliance.before_list(self._api_for(call), call, target)

    async def handle(self, call: Call, target: Target) -> Answer:
        if any(binary in call.headers.get("Accept", "") for binary in ("protobuf", "cbor")):
            call = replace(call, headers=call.headers.copy())  # every such client reads JSON too
            call.headers["Accept"] = JSON
        if target.subresource:
            return await self._scale(call, target)
        if call.method == "GET":
            return await self._read(call, target)
        if call.method == "DELETE":
            return await self._delete(call, target)
        if call.method not in CREATING:
            return await self._send(call)
        sent = read_sent(call.body)
        if call.method == "POST" and sent:
            self._reliance.refuse_doomed_release(sent["metadata"].get("name"))
        answer, owner = await self._write(call, target, sent)
        if not call.is_dry_run:
            await self._follow_write(call, target, sent, answer, owner)
        return answer

    def _api_for(self, call: Call) -> Api:
        return self._api.with_headers(call.impersonation)

    async def _look(self, call: Call, ref: Ref) -> Object | None:
        """None also if the run's user may not read it."""
        try:
            return await self._api_for(call).get(ref)
        except ApiError as error:
            if error.status not in (403, 405):
                raise
            return None

    def _is_owner(self, target: Target) -> bool:
        ours, ref = self._owner.ref, target.ref()
        return (str(ref.resource), *ref[1:]) == (str(ours.resource), *ours[1:])

    async def _read(self, call: Call, target: Target) -> Answer:
        ref, accept = target.ref(), call.headers.get("Accept", "")
        unreadable = "as=" in accept or "yaml" in accept  # such as the table of `kubectl get`
        before = await self._look(call, ref) if unreadable else None
        answer = await self._send(call)
        found = answer.stored or before
        if found and "uid" in found["metadata"]:
            self._reliance.read(ref, found)
            self._recover(ref, found)
        if answer.status == 404:
            self._reliance.read(ref, None)
        return answer

    def _recover(self, ref: Ref, found: Object) -> None:
        """Finds the children of a run that crashed before they were recorded."""
        alive = "deletionTimestamp" not in found["metadata"]
        if alive and ref not in self._children and self._owner.owns(found):
            self._children.add(ref, found)

    async def _delete(self, call: Call, target: Target) -> Answer:
        answer = await self._send(call)
        if call.is_dry_run or not (answer.status < 300 or answer.status == 404):
            return answer
        if target.name:
            refs = [target.ref()]
        else:  # a whole collection, and the answer lists it
            listing = read_json(answer.body)
            items = listing.get("items") if isinstance(listing, dict) else None
            refs = [Ref.of(target.resource, item) for item in items or ()]
        for ref in refs:
            self._children.remove(ref)
            self._reliance.deleted(ref)
        return answer

    async def _scale(self, call: Call, target: Target) -> Answer:
        """Scaling makes nothing a child, but scaling a child is no drift."""
        answer, ref = await self._send(call), target.ref()
        if ref in self._children and not call.is_dry_run and (live := await self._look(call, ref)):
            self._children.add(ref, live)
        return answer

    async def _write(
        self, call: Call, target: Target, sent: Object | None
    ) -> tuple[Answer, Owner | None]:
        """Also gives the owner that the object had and is meant to keep."""
        injects = self._injects(call, sent)
        if call.method == "POST":
            owner = self._owner if injects else None
            return await self._send(_with_owner(call, target, sent, owner)), None
        if not (call.is_apply or call.method == "PUT") or _drops_owner_on_purpose(call, sent):
            return await self._send(call), None
        own_version = sent is not None and bool(sent["metadata"].get("resourceVersion"))
        for _ in range(_TRIES):
            try:
                live = await self._api_for(call).get(target.ref())
            except ApiError as error:
                if error.status not in (403, 405):
                    raise
                return await self._send(call), None
            owner = self._owner_to_keep(live) if live else self._owner if injects else None
            if owner is None:
                return await self._send(call), None
            version = live["metadata"]["resourceVersion"] if live else _NO_OBJECTS_VERSION
            pinned = None if own_version or not call.is_apply else version
            answer = await self._send(_with_owner(call, target, sent, owner, pinned))
            if not (pinned and answer.status == 409 and b"has been modified" in answer.body):
                break
        return answer, owner if live else None

    def _injects(self, call: Call, obj: Object | None) -> bool:
        """Helm 4 applies what Helm 3 creates. Its release would go, and leave all that behind."""
        by_helm = call.is_apply and obj is not None and helm_release_of(obj) is not None
        return call.method in self._inject_on or (by_helm and "POST" in self._inject_on)

    def _owner_to_keep(self, live: Object) -> Owner | None:
        if retained(live):
            return None
        return self._owner if self._owner.owns(live) else self._owner.predecessor_in(live)

    async def _follow_write(
        self, call: Call, target: Target, sent: Object | None, answer: Answer, owner: Owner | None
    ) -> None:
        written = answer.stored
        if written is None and (name := target.name or _name_in(sent, answer)):
            ref = target.ref(name)
            if answer.status < 300:  # in a format that we do not read
                written = await self._look(call, ref)
            elif answer.status == 409 and call.method == "POST":
                await self._follow_conflict(call, ref)
        if written is None or not written["metadata"].get("uid"):
            return
        ref = target.ref(written["metadata"]["name"])
        if _ends_deletion(call, written):
            self._children.remove(ref)
            self._reliance.deleted(ref)
            return
        self._children.add(ref, written)
        self._reliance.wrote(ref, written)
        if answer.status == 201:
            owner = self._owner if self._injects(call, sent or written) else None
        if retained(written):
            await self._let_go(call, ref, written)
        elif owner:
            await set_owned(self._api_for(call), owner, ref, written, True)

    async def _follow_conflict(self, call: Call, ref: Ref) -> None:
        """Many clients take AlreadyExists for success."""
        with suppress(ApiError):
            found = await self._api_for(call).get(ref)
            self._reliance.wrote(ref, found or _JUST_GONE)
            if found:
                self._recover(ref, found)

    async def _let_go(self, call: Call, ref: Ref, written: Object) -> None:
        try:
            await set_owned(self._api_for(call), self._owner, ref, written, False)
        except ApiError as error:
            # A chart's own annotation must not break upgrades under roles that predate it.
            if error.status != 403 or RETAIN in written["metadata"]["annotations"]:
                raise
            log.warning("%s %s will be deleted with its owner: %s", written["kind"], ref, error)


def _with_owner(
    call: Call, target: Target, sent: Object | None, owner: Owner | None, version: str | None = None
) -> Call:
    if sent is None or owner is None or retained(sent):
        return call
    change = owner.added_to(sent, target.namespace)
    if version:
        change["resourceVersion"] = version
    return replace(call, body=with_metadata(call.body, sent, change))


def _drops_owner_on_purpose(call: Call, sent: Object | None) -> bool:
    """A replacement that has a uid was read first, so whatever it lacks was taken off."""
    return call.method == "PUT" and sent is not None and bool(sent["metadata"].get("uid"))


def _ends_deletion(call: Call, written: Object) -> bool:
    """A patch that takes the last finalizer off a terminating object wants it gone."""
    metadata = written["metadata"]
    freed = "deletionTimestamp" in metadata and not metadata.get("finalizers")
    return freed and call.method == "PATCH" and not call.is_apply and b"finalizers" in call.body


def _name_in(sent: Object | None, answer: Answer) -> str | None:
    """Of the object that a POST was about. A refusal names it even if we could not read it."""
    name = sent and sent["metadata"].get("name")
    if not name and answer.status == 409 and isinstance(status := read_json(answer.body), dict):
        name = (status.get("details") or {}).get("name")
    return name if isinstance(name, str) else None
