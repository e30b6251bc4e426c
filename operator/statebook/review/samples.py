"""Checks samples/ against the project's CRDs. CEL rules and formats are left to the API server."""

import functools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import jsonschema

from statebook.config.crds import crd_of
from statebook.config.files.manifests import objects_in, read_manifests
from statebook.config.files.mistakes import Mistakes, Place, hint, nearest, quoted
from statebook.config.manifest_files import manifest_files
from statebook.config.status_schema import OPEN, schema_of
from statebook.config.watch import Project
from statebook.errors import ConfigError
from statebook.kube.resources import Object
from statebook.lifecycle.machine import IMPORT_REQUESTED
from statebook.review.findings import Finding, at, at_line, findings_of

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_ENVELOPE = ("apiVersion", "kind", "metadata")
_LIMITS = (
    *("type", "enum", "minLength", "maxLength", "minItems", "maxItems", "minProperties"),
    *("maxProperties", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)


def sample_findings(project: Project, crds: Sequence[Object]) -> Iterator[Finding]:
    for path in manifest_files(project.root / "samples"):
        mistakes = Mistakes(path)
        try:
            if not (documents := read_manifests(mistakes)):
                yield Finding("it holds no object", at_line(path), warning=True)
            for obj, place in objects_in(documents):
                if _is_object(obj, place) and _matches_crd(obj, crds, place):
                    yield from _import_without_playbook(project, obj, place)
            mistakes.raise_any()
        except ConfigError as error:
            yield from findings_of(error)


def _is_object(obj: Any, place: Place) -> bool:
    match obj:
        case {"apiVersion": str(), "kind": str(), "metadata": dict(metadata)} if isinstance(
            metadata.get("name") or metadata.get("generateName"), str
        ):
            for part in ("labels", "annotations"):
                strings = {"type": "object", "additionalProperties": {"type": "string"}}
                _check(metadata.get(part) or {}, strings, place / "metadata" / part, part)
            return True
    place.report("an object needs an apiVersion, a kind and a metadata.name, all text")
    return False


def _matches_crd(obj: Object, crds: Sequence[Object], place: Place) -> bool:
    group, _, version = obj["apiVersion"].rpartition("/")
    if (crd := crd_of(crds, group, obj["kind"])) is None:
        _report_near_miss(obj, group, crds, place)
        return False
    served = [each["name"] for each in crd["spec"]["versions"] if each.get("served")]
    if version not in served:
        (place / "apiVersion").report(f"{obj['kind']} has no {version}{hint(version, served)}")
        return False
    if not _NAME.fullmatch(name := str(obj["metadata"].get("name") or "generated")):
        (place / "metadata" / "name").report(
            f"{quoted(name)} cannot name an object; use lower-case letters, digits, - and ."
        )
    # The API server ignores the status of a new object.
    content = {key: value for key, value in obj.items() if key not in (*_ENVELOPE, "status")}
    _check(content, schema_of(crd, version), place, "")
    return True


def _report_near_miss(obj: Object, group: str, crds: Sequence[Object], place: Place) -> None:
    """Any other kind is taken for one that the cluster has."""
    specs = [crd["spec"] for crd in crds]
    kinds = [spec["names"]["kind"] for spec in specs if spec["group"] == group]
    if kind := nearest(unicodedata.normalize("NFKC", obj["kind"]), kinds):
        (place / "kind").report(f'unknown kind {quoted(obj["kind"])}; did you mean "{kind}"?')
    versions = [
        f"{spec['group']}/{version['name']}"
        for spec in specs
        for version in spec["versions"]
        if spec["names"]["kind"] == obj["kind"]
    ]
    if near := nearest(obj["apiVersion"], versions):
        (place / "apiVersion").report(
            f'no CRD defines {obj["kind"]} in {obj["apiVersion"]}; did you mean "{near}"?'
        )


def _check(value: Any, schema: Any, place: Place, name: str) -> None:
    """Follows the API server: nulls are dropped, defaults filled in, and unknown fields refused."""
    if not isinstance(schema, dict) or not schema or value is None:
        return
    limits = json.dumps({key: schema[key] for key in _LIMITS if key in schema})
    if error := next(_validator(limits).iter_errors(value), None):
        to_quote = schema.get("type") == "string" and isinstance(value, int | float)
        place.report(f"{name}: {error.message[-200:]}{'; put it in quotes' if to_quote else ''}")
    elif isinstance(value, str) and not _may_match(schema.get("pattern"), value):
        place.report(f"{name}: {quoted(value)} does not match {schema['pattern']}")
    elif isinstance(value, list):
        for n, item in enumerate(value):
            _check(item, schema.get("items"), place / n, f"{name}[{n}]")
    elif isinstance(value, dict):
        _check_fields(value, schema, place, f"{name}." if name else "")


def _check_fields(value: Object, schema: Object, place: Place, prefix: str) -> None:
    fields, others = schema.get("properties") or {}, schema.get("additionalProperties")
    envelope = _ENVELOPE if not prefix or schema.get("x-kubernetes-embedded-resource") else ()
    unknown = [key for key in value if key not in fields and key not in envelope]
    for key, item in value.items():
        if key in unknown and not others and not schema.get(OPEN):
            fix = hint(key, fields) or "; add it to the CRD's schema"
            (place / key).report(f"unknown field {quoted(prefix + key)}{fix}")
        elif key not in envelope:
            _check(item, fields.get(key, others), place / key, prefix + key)
    meant = {nearest(key, fields) for key in unknown}
    for key in schema.get("required") or ():
        field = fields.get(key) or {}
        given = key in value and (value[key] is not None or field.get("nullable"))
        if not given and "default" not in field and key not in (*meant, *envelope):
            place.report(f"{prefix}{key} is required")


@functools.cache
def _validator(limits: str) -> Any:
    """Limits that are no JSON Schema are the API server's to refuse."""
    schema, draft = json.loads(limits), jsonschema.Draft4Validator
    return draft(schema if draft(draft.META_SCHEMA).is_valid(schema) else {})


def _may_match(pattern: Any, text: str) -> bool:
    """Patterns are Go's, and Python cannot read all of them."""
    if not isinstance(pattern, str) or "[:" in pattern:
        return True
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return True


def _import_without_playbook(project: Project, obj: Object, place: Place) -> Iterator[Finding]:
    annotations = obj["metadata"].get("annotations")
    for watch in project.watches:
        if (watch.group, watch.kind) != (obj["apiVersion"].rpartition("/")[0], obj["kind"]):
            continue
        for key in annotations if isinstance(annotations, dict) else ():
            imports = key.startswith(watch.rules.names.external_prefix)
            if imports and IMPORT_REQUESTED not in watch.playbooks:
                yield Finding(
                    f"{key} asks for an import, and {watch.kind} has no {IMPORT_REQUESTED} "
                    "playbook; add one, or remove the annotation",
                    at(place / "metadata" / "annotations" / key),
                )
