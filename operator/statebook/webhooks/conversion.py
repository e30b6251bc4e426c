"""Converts objects between a CRD's versions with the watch's templates."""

import asyncio
import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from aiohttp import web
from pydantic import Field

from statebook.config.files.documents import read_text
from statebook.config.files.mistakes import shown
from statebook.config.files.templates import Template, TemplateError
from statebook.config.status_schema import STATUS_FIELDS, has_field
from statebook.config.watches.conversions import route
from statebook.errors import ConfigError
from statebook.kube.nesting import SetAside
from statebook.kube.resources import Object
from statebook.lifecycle.observation import value_at
from statebook.webhooks.kinds import Kind
from statebook.webhooks.reviews import DECISIONS, Message, answer, read_review

log = logging.getLogger(__name__)

PATH = "/convert"
MAX_BYTES = 64 * 2**20
"""A review may hold a whole listing."""


class _Request(Message):
    uid: str
    desired: str = Field(alias="desiredAPIVersion")
    objects: list[dict[str, Any]]


class _Review(Message):
    api_version: Literal["apiextensions.k8s.io/v1"]
    kind: Literal["ConversionReview"]
    request: _Request


class Converter:
    """One kind's templates."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._templates = {
            (each.from_version, each.to_version): _load(each.template)
            for each in kind.watch.conversions
        }

    def convert(self, obj: Object, version: str) -> Object:
        source = str(obj.get("apiVersion")).rpartition("/")[2]
        if (way := route(list(self._templates), source, version)) is None:
            raise TemplateError(f"watches.yaml has no conversion from {source} to {version}")
        for target in way:
            fields = _render(template := self._templates[source, target], obj)
            self._check_stored(fields, target, template)
            obj = _with_fields(obj, fields)
            obj["apiVersion"], source = f"{self._kind.watch.group}/{target}", target
        return obj

    def _check_stored(self, fields: Object, version: str, template: Template) -> None:
        """The API server would prune such a field without a word, and the old `spec` with it."""
        for name in sorted(fields.keys() - {"apiVersion", "kind"}):
            if fields[name] is not None and not has_field(self._kind.crd, version, (name,)):
                raise TemplateError(
                    f"{shown(template.path)}: it renders the top-level field `{name}`, which "
                    f"{version} does not have; correct it, or indent it under `spec:`"
                )


def _load(path: Path) -> Template:
    if not read_text(path).strip():
        raise ConfigError(
            f"{shown(path)}: the template is empty; if the versions do not differ, write {{}} in it"
        )
    return Template(path)


def _render(template: Template, obj: Object) -> Object:
    status = _mapping(obj.get("status"))
    fields = template.render({"object": obj, "spec": _mapping(obj.get("spec")), "status": status})
    if not isinstance(fields, dict) or not all(
        isinstance(fields.get(name), dict | None) for name in ("metadata", "spec", "status")
    ):
        raise TemplateError(f"{shown(template.path)}: it must render mappings, such as `spec:`")
    return fields


def _with_fields(obj: Object, fields: Object) -> Object:
    """What a template rendered replaces the object's fields; the rest, and ours, are kept."""
    status = _mapping(obj.get("status"))
    converted = obj | fields | {"kind": obj["kind"]}
    converted["metadata"] = _metadata(_mapping(obj.get("metadata")), fields.get("metadata") or {})
    theirs = {k: v for k, v in _mapping(converted.get("status")).items() if k not in STATUS_FIELDS}
    converted["status"] = theirs | {k: status[k] for k in STATUS_FIELDS if k in status} or None
    return {name: value for name, value in converted.items() if value is not None}


def _metadata(old: Object, rendered: Object) -> Object:
    """Kubernetes lets a conversion change labels and annotations only. Null removes one."""
    metadata = dict(old)
    for part in ("labels", "annotations"):
        if changes := _mapping(rendered.get(part)):
            merged = _mapping(old.get(part)) | changes
            metadata[part] = {key: _text(v) for key, v in merged.items() if v is not None}
    return metadata


def _text(value: object) -> str:
    """An expression keeps its type even in quotes, but a label or an annotation must be text."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


def _mapping(value: object) -> Object:
    return value if isinstance(value, dict) else {}


class Conversion:
    def __init__(self, kinds: Iterable[Kind]) -> None:
        self._converters = {(kind.watch.group, kind.watch.kind): Converter(kind) for kind in kinds}

    async def handle(self, http: web.Request) -> web.Response:
        set_aside = SetAside()  # one deep object would otherwise fail every listing of its kind
        review = await read_review(http, _Review, MAX_BYTES, set_aside.keep)
        group, _, version = review.request.desired.rpartition("/")
        if any((group, str(o.get("kind"))) not in self._converters for o in review.request.objects):
            raise web.HTTPNotFound(text="this operator has no conversions for that kind")
        # In a thread, so that a long listing holds up no guard.
        response = await asyncio.to_thread(self._convert, review.request.objects, group, version)
        reply = answer(review.api_version, review.kind, {"uid": review.request.uid, **response})
        reply.text = set_aside.put_back(reply.text or "")
        return reply

    def _convert(self, objects: list[Object], group: str, version: str) -> Object:
        converted = []
        for obj in objects:
            try:
                converted.append(self._converters[group, obj["kind"]].convert(obj, version))
            except TemplateError as error:
                DECISIONS.labels(obj["kind"], "failed").inc()
                name = (value_at(obj, ("metadata", key)) for key in ("namespace", "name"))
                label = f"{obj['kind']} {'/'.join(str(part) for part in name if part)}"
                message = f"{label} cannot be converted to {version}: {error}"
                if "has no attribute" in message:
                    message += "; if that is spelt right, give it `| default(omit)`"
                log.warning("%s", message)
                return {"result": {"status": "Failure", "message": message}}
            DECISIONS.labels(obj["kind"], "converted").inc()
        return {"result": {"status": "Success"}, "convertedObjects": converted}
