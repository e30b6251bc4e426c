"""Checks what a watch says of other kinds: that they exist, with those fields and conditions."""

from collections.abc import Iterator, Sequence
from typing import Any

from statebook.config.ansible.layout import Layout
from statebook.config.ansible.sources import find_sources
from statebook.config.crds import crd_of
from statebook.config.files.mistakes import Place, fold, hint, nearest, quoted
from statebook.config.status_schema import has_field, schema_of
from statebook.config.watch import Dependency, Project, Watch
from statebook.config.watches.field_types import format_field_path
from statebook.deploy.scopes import BUILT_IN_GROUPS, cluster_scoped, usual_plural
from statebook.kube.resources import Object
from statebook.lifecycle.facts import OUR_CONDITIONS
from statebook.lifecycle.observation import value_at
from statebook.review.findings import Finding, at

Problems = Iterator[tuple[str, str]]
"""Each with the key that it is about."""

_CONDITION_TYPES = ("properties", "status", "properties", "conditions", "items", "properties")


def dependency_findings(
    watch: Watch, project: Project, crds: Sequence[Object], place: Place
) -> Iterator[Finding]:
    for name, dependency in watch.dependencies.items():
        for key, problem in _problems(dependency, project, crds):
            yield Finding(problem, at(place / "dependencies" / name / key))
    if watch.child_status:
        known = {*_built_in_kinds(), *(crd["spec"]["names"]["kind"] for crd in crds)}
        for kind in sorted(watch.child_status - known):
            if "." not in kind and (near := nearest(kind, known, cutoff=0.85)):
                message = f'unknown kind {quoted(kind)}; did you mean "{near}"? Or add its group'
                yield Finding(message, at(place / "watchChildStatus"))


def schema_problems(dependency: Dependency, crd: Object) -> Problems:
    kind, version = dependency.kind, dependency.api_version.rpartition("/")[2]
    served = [each["name"] for each in crd["spec"]["versions"] if each.get("served")]
    if version not in served:
        yield "apiVersion", f"the CRD of {kind} does not serve {version}{hint(version, served)}"
        return
    for path in dependency.fields:
        if not has_field(crd, version, path):
            fix = "correct `fields`, or add the field to the schema"
            yield "fields", f"the CRD of {kind} has no field {format_field_path(path)}; {fix}"
    if wanted := dependency.wait_for:
        types = value_at(schema_of(crd, version), (*_CONDITION_TYPES, "type", "enum"))
        if not has_field(crd, version, ("status", "conditions")):
            yield "waitFor", f"the CRD of {kind} has no status.conditions, so it is never {wanted}"
        elif types and wanted not in types:
            yield "waitFor", f"the CRD of {kind} has no condition {wanted}{hint(wanted, types)}"


def _problems(dependency: Dependency, project: Project, crds: Sequence[Object]) -> Problems:
    """A kind of another project is left to `check --cluster`. `plural` says that it is one."""
    kind, (group, _, version) = dependency.kind, dependency.api_version.rpartition("/")
    crd = crd_of(crds, group, kind)
    plural = crd["spec"]["names"]["plural"] if crd else usual_plural(kind)
    if dependency.is_elsewhere and (group, plural) in cluster_scoped(crds):
        yield "namespace", f"a {kind} is in no namespace; leave that out"
    watch = next((w for w in project.watches if (w.group, w.kind) == (group, kind)), None)
    if watch and dependency.wait_for:
        yield from _unset_condition(dependency.wait_for, watch, project)
    if crd:
        yield from schema_problems(dependency, crd)
    elif watch or dependency.plural or dependency.holds_data:
        return
    elif group in BUILT_IN_GROUPS:
        if not _is_built_in(group, version, kind):
            near = nearest(kind, _built_in_kinds())
            fix = f'; did you mean "{near}"?' if near and near != kind else "; check `apiVersion`"
            yield "kind", f"Kubernetes has no kind {quoted(kind)} in {dependency.api_version}{fix}"
    else:
        own = [(each["spec"]["group"], each["spec"]["names"]["kind"]) for each in crds]
        if siblings := [name for its_group, name in own if its_group == group]:
            unknown = f"unknown kind {quoted(kind)} in {group} (another project's needs `plural`)"
            yield "kind", unknown + hint(kind, siblings)
        elif near := nearest(group, [g for g, name in own if name == kind], cutoff=0.85):
            yield "apiVersion", f'unknown group {quoted(group)}; did you mean "{near}"?'


def _unset_condition(wanted: str, watch: Watch, project: Project) -> Problems:
    """Its schema takes any condition, so this asks whether its playbooks could set that one."""
    if wanted in OUR_CONDITIONS:
        return
    files = find_sources(watch.playbooks.values(), watch.vars, Layout(project.root))
    text = "".join(file.read_text(errors="replace") for file in files if file.is_file())
    text += str(watch.vars)
    near = nearest(wanted, OUR_CONDITIONS, cutoff=0.8)
    if "statebook_conditions" not in text or (near and wanted not in text):
        fix = f'did you mean "{near}"?' if near else "set it with statebook_conditions"
        yield "waitFor", f"{watch.kind} has no condition {quoted(wanted)}; {fix}"


def _client() -> Any:
    """The generated client is the one list of Kubernetes' own kinds at hand. It is slow to load."""
    from kubernetes import client

    return client


def _built_in_kinds() -> set[str]:
    lists = (name for name in dir(_client()) if name[:2] in ("V1", "V2") and name.endswith("List"))
    return {name[2:].removesuffix("List") for name in lists if name[2].isupper()}


def _is_built_in(group: str, version: str, kind: str) -> bool:
    words = [*(group.removesuffix(".k8s.io") or "core").split("."), version, "api"]
    methods = dir(getattr(_client(), "".join(map(str.capitalize, words)), None))
    readable = {fold(f"read{scope}{kind}") for scope in ("", "namespaced")}
    misspelt = kind not in _built_in_kinds() and fold(kind) in map(fold, _built_in_kinds())
    return not misspelt and not readable.isdisjoint(map(fold, methods))
