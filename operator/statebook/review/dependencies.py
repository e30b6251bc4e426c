"""Checks what a watch says of other kinds: that they exist, with those fields and conditions."""

from collections.abc import Iterator, Sequence
from typing import Any

from statebook.config.crds import crd_of
from statebook.config.dependency_mistakes import (
    Problems,
    condition_problems,
    schema_problems,
    watch_of,
)
from statebook.config.files.mistakes import Place, fold, hint, nearest, quoted
from statebook.config.watch import Dependency, Project, Watch
from statebook.deploy.scopes import BUILT_IN_GROUPS, cluster_scoped, usual_plural
from statebook.kube.resources import Object
from statebook.review.findings import Finding, at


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


def _problems(dependency: Dependency, project: Project, crds: Sequence[Object]) -> Problems:
    """A kind of another project is left to `check --cluster`. `plural` says that it is one."""
    kind, (group, _, version) = dependency.kind, dependency.api_version.rpartition("/")
    crd = crd_of(crds, group, kind)
    plural = crd["spec"]["names"]["plural"] if crd else usual_plural(kind)
    if dependency.is_elsewhere and (group, plural) in cluster_scoped(crds):
        yield "namespace", f"a {kind} is in no namespace; leave that out"
    yield from condition_problems(dependency, project)
    if crd:
        yield from schema_problems(dependency, crd)
    elif watch_of(dependency, project) or dependency.plural or dependency.holds_data:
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
