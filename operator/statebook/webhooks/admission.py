"""Enforces guards, on a resource and on its /scale. What cannot be judged is denied."""

import asyncio
import copy
import json
import logging
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from aiohttp import web
from pydantic import Field

from statebook.config.watch import Watch
from statebook.config.watches.field_types import format_field_path
from statebook.errors import StatebookError
from statebook.kube.client.api import Api
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.observation import value_at
from statebook.lifecycle.rules import FieldPath
from statebook.webhooks.kinds import Kind
from statebook.webhooks.reviews import DECISIONS, Message, answer, read_review

log = logging.getLogger(__name__)

PATH = "/validate"
TIMEOUT = 10
"""Seconds that the API server waits for an answer."""
MAX_BYTES = 8 * 2**20
"""A review holds the object twice, and the API server accepts up to 3 MiB of one."""

_Name = Annotated[str, Field(pattern=r"^([a-z0-9][-a-z0-9.]*)?$", max_length=253)]


class _Resource(Message):
    group: str
    resource: str


class _Request(Message):
    uid: str
    resource: _Resource
    sub_resource: Literal["", "scale"] = ""
    operation: Literal["UPDATE"]
    namespace: _Name = ""
    name: _Name
    object: dict[str, Any]
    old_object: dict[str, Any]


class _Review(Message):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: _Request


class Admission:
    def __init__(self, api: Api, kinds: Iterable[Kind]) -> None:
        self._api = api
        self._kinds = {(kind.watch.group, kind.resource.plural): kind for kind in kinds}

    async def handle(self, http: web.Request) -> web.Response:
        review = await read_review(http, _Review, MAX_BYTES)
        request = review.request
        if (kind := self._kinds.get((request.resource.group, request.resource.resource))) is None:
            raise web.HTTPNotFound(text="this operator has no guards for that resource")
        ref = Ref(kind.resource, request.namespace, request.name)
        if request.sub_resource:
            reasons = await self._scale_denials(kind, ref, request.object)
        else:
            reasons = list(denials(kind.watch, request.old_object, request.object))
        DECISIONS.labels(kind.watch.kind, "denied" if reasons else "allowed").inc()
        response: Object = {"uid": request.uid, "allowed": not reasons}
        if reasons:
            log.info("%s %s: denied an edit: %s", kind.watch.kind, ref, "; ".join(reasons))
            response["status"] = {"code": 403, "reason": "Forbidden", "message": "; ".join(reasons)}
        return answer(review.api_version, review.kind, response)

    async def _scale_denials(self, kind: Kind, ref: Ref, scale: Object) -> list[str]:
        """A Scale has no state, so the live object is read.

        If the state moves on after that, the write conflicts and is reviewed again.
        """
        if (path := kind.guarded_replicas) is None:
            return []
        try:
            async with asyncio.timeout(TIMEOUT / 2):
                live = await self._api.request("GET", ref.path)
        except (StatebookError, TimeoutError) as error:
            return [
                f"{format_field_path(path)} is guarded, and the {kind.watch.kind} could not be "
                f"read to learn its state: {str(error) or 'no answer in time'}"
            ]
        replicas = value_at(scale, ("spec", "replicas")) or 0  # A Scale leaves zero out.
        return list(denials(kind.watch, live, _with_value(live, path, replicas)))


def denials(watch: Watch, old: Object, new: Object) -> Iterator[str]:
    """A sentence for each guarded field that this edit may not change, set or remove."""
    state = _state(old)
    for guard in watch.rules.guards:
        for path in guard.fields:
            if _content(old, path) == _content(new, path):
                continue
            if guard.immutable:
                yield f"{format_field_path(path)} is immutable; create another {watch.kind} instead"
            elif state in guard.locked_in:
                yield (
                    f"{format_field_path(path)} is locked while the {watch.kind} is in state "
                    f"{state}; try again when it has moved on"
                )


def _state(obj: Object) -> str | None:
    """None before the first run, which begins only after its state is saved."""
    if isinstance(state := value_at(obj, ("status", "statebook", "state")), str):
        return state
    conditions = value_at(obj, ("status", "conditions"))
    for condition in conditions if isinstance(conditions, list) else ():
        if value_at(condition, ("type",)) == "State":
            return str(condition.get("reason"))
    return None


def _content(obj: Object, path: FieldPath) -> str:
    return json.dumps(value_at(obj, path), sort_keys=True)  # To Python, true equals 1.


def _with_value(obj: Object, path: FieldPath, value: object) -> Object:
    changed = inner = copy.deepcopy(obj)
    for key in path[:-1]:
        inner[key] = inner.get(key) or {}
        inner = inner[key]
    inner[path[-1]] = value
    return changed
