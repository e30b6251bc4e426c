"""`statebook release`"""

from __future__ import annotations

import sys
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from statebook.cli.cluster_flags import Context, Kubeconfig, Namespace, Target
from statebook.cli.explain import WatchesFile
from statebook.errors import StatebookError

if TYPE_CHECKING:
    from statebook.config.watch import Project
    from statebook.kube.client.api import Api
    from statebook.triage.release import Plan

    Connection = AbstractAsyncContextManager[Api]


def release(
    target: Target,
    namespace: Namespace = None,
    every: Annotated[
        bool,
        typer.Option(
            "--all", help="Each object of KIND there that is being deleted, or protected."
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    watches_file: WatchesFile = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Remove Statebook's finalizer, so that an object can go without its clean-up.

    Example: statebook release database/shop --namespace team-a
    """
    import asyncio

    from statebook.kube.client.api import cluster_at_hand
    from statebook.triage.context import project_at_hand
    from statebook.triage.explain import printable
    from statebook.triage.targets import split_target

    word, name = split_target(target, whole_kind=every)
    project, cluster = project_at_hand(watches_file), partial(cluster_at_hand, kubeconfig, context)
    kind, found = asyncio.run(_plan(cluster(), word, name, namespace, project))
    plans = [plan for plan in found if plan.finalizers]
    if not plans:
        _nothing_to_do(kind, found, name)
        return
    for plan in plans:
        typer.echo(
            f"{kind} {plan.ref} will lose {' and '.join(plan.finalizers)}, with no clean-up."
        )
        typer.echo("\n".join(printable(f"  {line}") for line in plan.consequences))
    if not yes and not _agreed("it" if len(plans) == 1 else f"these {len(plans)}"):
        raise StatebookError("Nothing was changed. To release without being asked, pass --yes.")
    asyncio.run(_release(cluster(), kind, plans))


async def _plan(
    cluster: Connection, word: str, name: str, namespace: str | None, project: Project | None
) -> tuple[str, list[Plan]]:
    from statebook.lifecycle.related import user_groups
    from statebook.triage.release import plan_releases, plan_unprotecting
    from statebook.triage.targets import as_stored, find_kind, find_object, list_objects

    async with cluster as api:
        kind = await as_stored(api, await find_kind(api, word, project))
        if name:
            named = await find_object(api, kind, namespace, name)
            return kind.name, await plan_releases(api, kind, [named])
        listed = await list_objects(api, kind, namespace)
        going = [obj for obj in listed if "deletionTimestamp" in obj["metadata"]]
        used = [o for o in listed if user_groups(o) and "deletionTimestamp" not in o["metadata"]]
        plans = await plan_releases(api, kind, going)
        return kind.name, plans + [plan_unprotecting(kind, obj) for obj in used]


def _nothing_to_do(kind: str, found: list[Plan], name: str) -> None:
    others = {each for plan in found for each in plan.obj["metadata"].get("finalizers") or ()}
    subject = f"{kind} {found[0].ref} has no" if name else f"No {kind} there is waiting for a"
    typer.echo(f"{subject} finalizer of Statebook's, so nothing was changed.")
    if others:
        typer.echo(
            f"Held by {', '.join(sorted(others))}. If the operator's watches.yaml names that "
            "finalizer, pass it with --watches-file."
        )


def _agreed(what: str) -> bool:
    typer.echo(f"Release {what}? [y/N] ", nl=False)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        typer.echo()
    return answer.strip().lower() in ("y", "yes")


async def _release(cluster: Connection, kind: str, plans: list[Plan]) -> None:
    from statebook.triage import release as releasing

    async with cluster as api:
        for plan in plans:
            await releasing.release(api, plan)
            typer.echo(f"Released {kind} {plan.ref}.")
        async for line in releasing.free_dependencies(api, plans):
            typer.echo(line)
