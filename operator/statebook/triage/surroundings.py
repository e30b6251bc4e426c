"""Reads what an object's runs depend on and what they made, without writing anything."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from statebook.config.watch import Watch
from statebook.kube.children import content_digest, ref_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Object, Ref
from statebook.kube.selectors import parse_selector
from statebook.lifecycle.observation import Context, Drift, MissingDependency
from statebook.lifecycle.record import Child, Record
from statebook.styles.states.dependencies import locate, read_dependencies

Standing = Literal["as the last run left it", "changed since the last run", "gone", "not readable"]


@dataclass(frozen=True)
class LiveChild:
    child: Child
    live: Object | None
    standing: Standing


async def read_children(api: Api, record: Record) -> list[LiveChild]:
    turns = asyncio.Semaphore(16)

    async def read(child: Child) -> LiveChild:
        try:
            async with turns:
                live = await api.get(ref_of(child))
        except ApiError as error:
            if error.status in (0, 401):
                raise
            return LiveChild(child, None, "not readable")
        if live is None:
            return LiveChild(child, None, "gone")
        if content_digest(live) == child.digest:
            return LiveChild(child, live, "as the last run left it")
        return LiveChild(child, live, "changed since the last run")

    return await asyncio.gather(*map(read, record.children))


async def read_surroundings(
    api: Api, watch: Watch, obj: Object, record: Record, children: list[LiveChild]
) -> tuple[Context, list[str]]:
    """With a line on each dependency, which never holds a value.

    The revision is the recorded one, as the files at hand need not be those that are deployed.
    """
    run, metadata = record.running or record.last_run, obj["metadata"]
    located = locate(
        watch.dependencies, obj, metadata.get("namespace") or api.credentials.namespace
    )
    digest, missing = (run.inputs.dependencies if run else ""), tuple[MissingDependency, ...]()
    present: Mapping[str, object] | None = None
    # A cluster-scoped kind's dependencies are in the operator's namespace, which is not known.
    if "namespace" in metadata:
        try:
            found = await read_dependencies(api, watch.dependencies, located)
            digest, missing, present = found.digest, found.missing, found.values
        except ApiError as error:
            if error.status != 403:
                raise
    lines = []
    for key, dependency in watch.dependencies.items():
        ref = located.get(key)
        if isinstance(ref, Ref):
            standing = (
                "not checked" if present is None else "found" if key in present else "missing"
            )
            lines.append(f"{key}: {dependency.kind} {ref.name}, {standing}")
        else:
            lines.append(f"{key}: {ref.message if ref else 'optional, and not named'}")
    drifts = tuple(
        Drift(each.child, content_digest(each.live) if each.live else None)
        for each in children
        if watch.watch_children and each.standing in ("gone", "changed since the last run")
    )
    selected = parse_selector(watch.selector)(metadata.get("labels") or {})
    revision = run.inputs.revision if run else watch.revision
    return Context(revision, digest, missing, drifts, selected), lines
