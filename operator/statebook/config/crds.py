"""Reads a project's CRDs and adds what Statebook needs to those that it watches."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jsonschema

from statebook.config.ansible.layout import entries, is_folder
from statebook.config.files.manifests import objects_in, read_manifests
from statebook.config.files.mistakes import Mistakes, Place, hint, quoted, shown
from statebook.config.manifest_files import is_manifest
from statebook.config.status_schema import OPEN, completed_status, status_problems
from statebook.config.watch import Project, Watch
from statebook.errors import ConfigError

_STATE = {"name": "State", "type": "string"}
_STATE["jsonPath"] = '.status.conditions[?(@.type=="State")].reason'
_READY = {"name": "Ready", "type": "string"}
_READY["jsonPath"] = '.status.conditions[?(@.type=="Ready")].status'
_AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}


def _mapping(*required: str, **properties: Any) -> dict[str, Any]:
    kind = "object" if required else ["object", "null"]
    return {"type": kind, "required": list(required), "properties": properties}


_TEXT = {"type": "string"}
_STATUS = _mapping(properties=_mapping(), required={"type": "array", "items": _TEXT})
_VERSION = _mapping(
    "name",
    name=_TEXT,
    subresources=_mapping(),
    schema=_mapping(openAPIV3Schema=_mapping(properties=_mapping(status=_STATUS))),
    additionalPrinterColumns={"type": ["array", "null"], "items": _mapping("name", name=_TEXT)},
)
_PARTS_READ = _mapping(
    "metadata",
    "spec",
    metadata=_mapping("name", name=_TEXT),
    spec=_mapping(
        *("group", "names", "versions"),
        group=_TEXT,
        names=_mapping("kind", "plural", kind=_TEXT, plural=_TEXT),
        versions={"type": "array", "items": _VERSION},
    ),
)
"""Only what is read here. The API server judges the rest."""


def crd_folder(project: Project) -> str:
    """crds/, or else the folder that Operator SDK's scaffold uses. Relative to the project."""
    folders = ("crds/", "config/crd/bases/")
    return next((name for name in folders if is_folder(project.root / name)), folders[0])


def crd_files(project: Project) -> list[Path]:
    return list(filter(is_manifest, entries(project.root / crd_folder(project))))


def crd_of(crds: Iterable[dict[str, Any]], group: str, kind: str) -> dict[str, Any] | None:
    for crd in crds:
        if crd["spec"]["group"] == group and crd["spec"]["names"]["kind"] == kind:
            return crd
    return None


def completed_crds(project: Project) -> list[dict[str, Any]]:
    """Every CRD of the project, in the order of the files. Those with states are completed."""
    watches = {(watch.group, watch.kind.lower()): watch for watch in project.watches}
    crds: dict[str, dict[str, Any]] = {}
    origins: dict[str, str] = {}
    errors = []
    for path in crd_files(project):
        mistakes = Mistakes(path)
        try:
            for crd, place in objects_in(read_manifests(mistakes, keys_as_written=True)):
                if not _is_crd(crd, place, crd_folder(project)):
                    continue
                name, spec = crd["metadata"]["name"], crd["spec"]
                if name in origins:
                    place.report(f"{name} is also defined at {origins[name]}; keep one")
                origins.setdefault(name, f"{shown(path)}:{place.line}")
                watch = watches.get((spec["group"], spec["names"]["kind"].lower()))
                crds[name] = _completed_for(watch, crd, place) if watch else crd
            mistakes.raise_any()
        except ConfigError as error:
            errors.append(str(error))
    if errors:
        raise ConfigError("\n".join(errors))
    return list(crds.values())


def completed_crd(crd: dict[str, Any]) -> dict[str, Any]:
    """Every version is completed, since our status has to survive conversion to any of them."""
    versions = [_completed_version(version) for version in crd["spec"]["versions"]]
    return crd | {"spec": crd["spec"] | {"versions": versions}}


def _completed_version(version: dict[str, Any]) -> dict[str, Any]:
    root = (version.get("schema") or {}).get("openAPIV3Schema") or {"type": "object", OPEN: True}
    properties = root.get("properties") or {}
    properties = properties | {"status": completed_status(properties.get("status"))}
    own = version.get("additionalPrinterColumns") or []
    taken = {column["name"].casefold() for column in own}
    before, after = (
        [dict(column) for column in columns if column["name"].casefold() not in taken]
        for columns in ([_STATE, _READY], [_AGE])
    )
    return version | {
        "schema": {"openAPIV3Schema": root | {"properties": properties}},
        "subresources": (version.get("subresources") or {}) | {"status": {}},
        "additionalPrinterColumns": before + own + after,
    }


def _completed_for(watch: Watch, crd: dict[str, Any], place: Place) -> dict[str, Any]:
    if (kind := crd["spec"]["names"]["kind"]) != watch.kind:
        at = place / "spec" / "names" / "kind"
        at.report(f"the kind is {kind} here but {watch.kind} in the watches; spell them alike")
    completed, place = completed_crd(crd), place / "spec" / "versions"
    versions = {version["name"]: version for version in completed["spec"]["versions"]}
    if watch.version not in versions:
        near = hint(watch.version, versions)
        place.report(f"{watch.kind} is watched as {watch.version}, which is not here{near}")
        return completed
    for problem in status_problems(completed, watch.version):
        place.report(problem)
    for name, version in versions.items():
        if "additionalProperties" in version["schema"]["openAPIV3Schema"]["properties"]["status"]:
            place.report(
                f"the status of {name} has additionalProperties, which leaves no room for "
                f"conditions; name its fields under `properties`, or use `{OPEN}: true`"
            )
    return completed


def _is_crd(value: Any, place: Place, folder: str) -> bool:
    kind = value.get("kind") if isinstance(value, dict) else None
    if kind != "CustomResourceDefinition":
        found = f"has kind {quoted(kind)}" if kind else "has no kind"
        place.report(f"{folder} is for CustomResourceDefinitions, but this {found}")
        return False
    if value.get("apiVersion") != "apiextensions.k8s.io/v1":
        (place / "apiVersion").report("a CRD's apiVersion must be apiextensions.k8s.io/v1")
        return False
    errors = list(jsonschema.Draft202012Validator(_PARTS_READ).iter_errors(value))
    for error in errors:
        at = Place(place.mistakes, place.lines, (*place.steps, *error.path))
        at.report(f"{error.json_path.lstrip('$.') or 'the CRD'}: {error.message[-200:]}")
    return not errors
