"""Checks a project's CRDs: against its watches, and for what the API server would refuse."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from statebook.config.crds import crd_files, crd_of
from statebook.config.files.manifests import objects_in, read_manifests
from statebook.config.files.mistakes import Mistakes, Place, hint, nearest, quoted
from statebook.config.status_schema import OPEN, has_field, schema_of
from statebook.config.watch import Project, Watch
from statebook.config.watches.field_types import format_field_path
from statebook.errors import ConfigError
from statebook.kube.resources import Object
from statebook.review.credentials import credential_findings
from statebook.review.findings import Finding, at, at_line
from statebook.review.hosts import host_findings
from statebook.webhooks.kinds import Kind

_TYPES = ("object", "array", "string", "integer", "number", "boolean")
_KEYWORDS = (
    *("type", "description", "title", "default", "example", "format", "nullable", "enum", "id"),
    *("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
    *("items", "minItems", "maxItems", "uniqueItems", "minLength", "maxLength", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("allOf", "anyOf", "oneOf", "not", "externalDocs", OPEN, "x-kubernetes-validations"),
    *("x-kubernetes-int-or-string", "x-kubernetes-embedded-resource", "x-kubernetes-map-type"),
    *("x-kubernetes-list-type", "x-kubernetes-list-map-keys"),
)


def _identity(crd: Object) -> tuple[str, str]:
    return crd["spec"]["group"], crd["spec"]["names"]["kind"]


def watch_findings(
    watch: Watch, crds: Sequence[Object], folder: str, place: Place
) -> Iterator[Finding]:
    if (crd := crd_of(crds, watch.group, watch.kind)) is None:
        name = f"{watch.kind}.{watch.group}"
        others = [f"{kind}.{group}" for group, kind in map(_identity, crds)]
        namesakes = [other for other in others if other.startswith(f"{watch.kind}.")]
        siblings = [kind for group, kind in map(_identity, crds) if group == watch.group]
        if near := next(iter(namesakes), None) or nearest(watch.kind, siblings, cutoff=0.85):
            yield Finding(f"{folder} defines {near}, not {name}; spell them alike", at(place))
        else:
            needed = bool(watch.rules.guards) or watch.converts
            fix = "put it there" if needed else "put it there, or install it in another way"
            yield Finding(f"{folder} has no CRD for {name}; {fix}", at(place), warning=not needed)
        return
    yield from credential_findings(watch, crd, place)
    for problem in Kind(watch, crd).problems():
        yield Finding(problem, at(place))
    yield from host_findings(watch, crd, place / "hosts")
    for name, dependency in watch.dependencies.items():
        if dependency.name_from and not has_field(crd, watch.version, dependency.name_from):
            yield Finding(
                f"the CRD of {watch.kind} has no field {format_field_path(dependency.name_from)}; "
                "correct `nameFrom`, or add the field to the schema",
                at(place / "dependencies" / name / "nameFrom"),
            )


def crd_findings(project: Project) -> Iterator[Finding]:
    """For CRDs that `completed_crds` has read without complaint."""
    watched = {(watch.group, watch.kind) for watch in project.watches}
    for path in crd_files(project):
        for crd, place in objects_in(read_manifests(Mistakes(path), keys_as_written=True)):
            yield from _invalid_parts(crd, place, completed=_identity(crd) in watched)
        yield from _keys_that_kubectl_renames(path)


def _keys_that_kubectl_renames(path: Path) -> Iterator[Finding]:
    advice = "put the key in quotes, or install this CRD only through `statebook crds`"
    try:
        meant = read_manifests(Mistakes(path))
    except ConfigError as error:
        yield Finding(f"{error} (as kubectl reads it); {advice}", warning=True)
        return
    for ours, theirs in zip(
        read_manifests(Mistakes(path), keys_as_written=True), meant, strict=True
    ):
        known = theirs.place.lines
        for steps, line in ours.place.lines.items():
            if steps not in known and steps[:-1] in known:
                message = f"kubectl would not read the key {quoted(steps[-1])} as text; {advice}"
                yield Finding(message, at_line(path, line), warning=True)


def _invalid_parts(crd: Object, place: Place, completed: bool) -> Iterator[Finding]:
    spec, within = crd["spec"], place / "spec"
    if crd["metadata"]["name"] != (name := f"{spec['names']['plural']}.{spec['group']}"):
        message = f"the name must be {name}: the plural, a dot and the group"
        yield Finding(message, at(place / "metadata" / "name"))
    if "." not in spec["group"]:
        yield Finding("the group needs a dot, as in example.com", at(within / "group"))
    if spec.get("scope") not in ("Namespaced", "Cluster"):
        yield Finding("spec.scope must be Namespaced or Cluster", at(within / "scope"))
    if sum(version.get("storage") is True for version in spec["versions"]) != 1:
        yield Finding("exactly one version needs `storage: true`", at(within / "versions"))
    for n, version in enumerate(spec["versions"]):
        if schema := schema_of(crd, version["name"]):
            yield from _schema(schema, within / "versions" / n / "schema" / "openAPIV3Schema")
        elif not completed:
            message = f"{version['name']} needs a schema.openAPIV3Schema"
            yield Finding(message, at(within / "versions" / n))


def _schema(schema: Any, place: Place) -> Iterator[Finding]:
    name = place.steps[-1]
    if not isinstance(schema, Mapping):
        yield Finding(f"{name} must be a schema, such as {{type: string}}", at(place))
        return
    for key in schema:
        if key not in _KEYWORDS:
            near = nearest(key, _KEYWORDS, cutoff=0.75)
            fix = f'did you mean "{near}"?' if near else "a field goes under `properties`"
            yield Finding(f"a CRD's schema has no keyword {quoted(key)}; {fix}", at(place / key))
    if "type" in schema and (kind := schema["type"]) not in _TYPES:
        yield Finding(f"unknown type {quoted(kind)}{hint(str(kind), _TYPES)}", at(place / "type"))
    elif not schema.keys() & {"type", OPEN, "x-kubernetes-int-or-string"} and name != "status":
        yield Finding(f"{name} needs a `type`: one of {', '.join(_TYPES)}", at(place))
    elif schema.get("type") == "array" and "items" not in schema:
        yield Finding(f"{name} is an array, so it needs `items`", at(place))
    if not isinstance(schema.get("required") or [], list):
        message = "`required` is a list of names, beside the `properties` that holds them"
        yield Finding(message, at(place / "required"))
    if not isinstance(properties := schema.get("properties") or {}, Mapping):
        yield Finding("`properties` must map names to schemas", at(place / "properties"))
        return
    for key, inner in properties.items():
        yield from _schema(inner, place / "properties" / key)
    for key in ("items", "additionalProperties"):
        if not isinstance(schema.get(key), bool | None):
            yield from _schema(schema[key], place / key)
