"""Describes an object's dependencies and children to a person, without writing anything."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from statebook.config.watch import Dependency, Watch
from statebook.control.drift import read_children
from statebook.kube.children import ref_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Child, Record
from statebook.lifecycle.related import Related
from statebook.styles.states.dependencies import Dependencies, Located, locate
from statebook.styles.states.observe import observe_alone, observe_in_cluster

Standing = Literal["as the last run left it", "changed since the last run", "gone", "not readable"]


@dataclass(frozen=True)
class ChildReport:
    child: Child
    live: Object | None
    standing: Standing


async def child_reports(api: Api, record: Record) -> list[ChildReport]:
    recorded = {ref_of(child): child for child in record.children}
    expected, reports = {ref: child.digest for ref, child in recorded.items()}, []
    # A child whose API is down must not stop a person's command.
    async for live in read_children(api, expected, unreadable=range(402, 600)):
        standing: Standing = "gone" if live.drifted else "not readable"
        if live.obj:
            standing = "changed since the last run" if live.drifted else "as the last run left it"
        reports.append(ChildReport(recorded[live.ref], live.obj, standing))
    return reports


async def observe_as_operator(
    api: Api, watch: Watch, owner: Owner, seen: Observation
) -> tuple[Observation, list[str]]:
    """With a line on each dependency, which never holds a value.

    The revision is the recorded one, as the files at hand need not be those that are deployed.
    Dependencies that we cannot read count as unchanged.
    """
    run = seen.record.runs.running or seen.record.runs.last_run
    watch = replace(watch, revision=run.inputs.revision) if run else watch
    located = await locate(api, watch.dependencies, seen.object)
    # The operator's namespace is not known here. A cluster-scoped kind's dependencies are in it.
    placed = {
        key: each
        for key, each in watch.dependencies.items()
        if each.namespace or (owner.ref.namespace and not each.operator_namespace)
    }
    seen, found = observe_alone(watch, seen.object), Dependencies()
    for readable in (placed, {}):
        with suppress(ApiError):
            partly = replace(watch, dependencies=readable)
            seen, found = await observe_in_cluster(api, partly, owner, seen.object, None)
            break
    if found.located.keys() != located.keys():
        recorded = run.inputs.dependencies if run else ""
        seen = seen.within(replace(seen.context, dependencies=recorded))
    return seen, list(_dependency_lines(watch, located, found))


def _dependency_lines(watch: Watch, located: Located, found: Dependencies) -> Iterator[str]:
    read = [key for key, ref in found.located.items() if isinstance(ref, Ref)]
    related = dict(zip(read, found.related, strict=True))
    for key, dependency in watch.dependencies.items():
        if isinstance(ref := located.get(key), Ref):
            standing = "found" if key in found.values else "missing"
            standing = standing if key in found.located else "not checked"
            name = str(ref) if dependency.namespace else ref.name
            more = _standing(dependency, related[key]) if key in found.values else ()
            yield ", ".join((f"{key}: {dependency.kind} {name}", standing, *more))
        else:
            yield f"{key}: {ref.message if ref else 'optional, and not named'}"


def _standing(dependency: Dependency, related: Related) -> Iterator[str]:
    if dependency.wait_for:
        yield f"not {related.unmet}" if related.unmet else dependency.wait_for
    if related.deleting:
        yield "being deleted"
    if related.use:
        yield "protected" if related.protected else "not protected"
