"""`statebook runs`, `logs`, `reconcile` and `cancel`. They read no project."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statebook.cli.cluster_flags import Context, Kubeconfig, Namespace, Target
from statebook.errors import ConfigError, StatebookError

if TYPE_CHECKING:
    from statebook.cli.run_view import RunView
    from statebook.triage.runs.feed import Feed

WaitTimeout = Annotated[
    str, typer.Option(metavar="DURATION", help="With --wait: the limit in all. 0 is none.")
]


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def runs(
    target: Target,
    output: Annotated[Format, typer.Option("--output", "-o", help="The format.")] = Format.TABLE,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """List an object's recorded runs, oldest first.

    Example: statebook runs database/shop --namespace team-a
    """
    import json

    from statebook.cli.run_view import as_json
    from statebook.triage.runs.following import why_none

    async def show(feed: Feed, view: RunView) -> None:
        scene = await feed.read_records()
        _warn_of_unreadable(feed, view)
        if scene.no_records:
            raise StatebookError(why_none(scene))
        if output is Format.JSON:
            typer.echo(json.dumps([as_json(run) for run in scene.runs], indent=2))
        elif scene.runs:
            view.table(scene.runs)
        if not scene.runs:
            view.note(why_none(scene))

    on_object(show, target, namespace, context, kubeconfig)


def logs(
    target: Target,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Or its first digits. Default: the newest.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until it ends.")] = False,
    changes: Annotated[
        bool, typer.Option("--changes", help="Only the tasks that changed or failed, with diffs.")
    ] = False,
    slowest: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only the N slowest tasks.")
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show what Ansible printed in a run.

    Example: statebook logs database/shop --follow
    """
    from statebook.triage.runs import following

    if follow and (changes or slowest):
        raise ConfigError("--follow shows the whole output; leave out --changes and --slowest")

    async def stream(feed: Feed, view: RunView) -> None:
        async with feed.following():
            _warn_of_unreadable(feed, view)
            await following.until_named(feed)
            run_id = following.choose(feed.scene, run, or_present=True)
            view.result(run_id, await following.follow(feed, run_id, view))

    async def show(feed: Feed, view: RunView) -> None:
        scene = await feed.read_records()
        _warn_of_unreadable(feed, view)
        found = scene.run(following.choose(scene, run))
        assert found
        (view.heading if changes or slowest else view.output)(found)
        if changes:
            (view.planned if found.spec.preview else view.changes)(found.status)
        if slowest:
            view.slowest(found.status, slowest)
        view.result(found.spec.id, found.status)
        if not run and scene.present_run not in (None, found.spec.id):
            view.note(f"Run {scene.present_run} has begun since. To see it, pass --follow.")

    on_object(stream if follow else show, target, namespace, context, kubeconfig)


def reconcile(
    target: Target,
    wait: Annotated[
        bool, typer.Option("--wait", help="Follow the run, and exit with its result.")
    ] = False,
    start_timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="With --wait: how long nothing may run.")
    ] = "30s",
    timeout: WaitTimeout = "0",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Ask for a run now. That also resumes an object that was cancelled, or has given up.

    Example: statebook reconcile database/shop --wait
    """
    import asyncio

    from statebook.history.playbook_run import RunResult
    from statebook.triage.runs.requests import await_answer, request_run

    patience, limit = seconds_of("--start-timeout", start_timeout), seconds_of("--timeout", timeout)

    async def ask(feed: Feed, view: RunView) -> None:
        made = await request_run(feed)
        view.say(f"Asked for a run of {made.title}.")
        if made.blocked:
            view.note(f"Nothing will run for now, because {made.blocked}")

    async def ask_and_wait(feed: Feed, view: RunView) -> None:
        async with feed.following():
            made = await request_run(feed)
            view.note(f"Asked for a run of {made.title}.")
            try:
                answer = await_answer(feed, made, view, patience)
                run_id, status = await asyncio.wait_for(answer, limit or None)
            except TimeoutError:
                raise StatebookError(
                    f"The run had not ended after --timeout {timeout}. It is not cancelled: follow "
                    "it with `statebook logs --follow`, or end it with `statebook cancel`."
                ) from None
        view.result(run_id, status)
        if status.result is not RunResult.SUCCEEDED:
            raise StatebookError(f"`statebook explain` says what happens next to {made.title}.")
        if (record := feed.scene.record) and feed.scene.not_ready and not feed.scene.deleting:
            view.note(f"{made.title} is in {record.state}, and not Ready: {feed.scene.not_ready}")

    on_object(ask_and_wait if wait else ask, target, namespace, context, kubeconfig)


def cancel(
    target: Target,
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="Only if this is still the latest run.")
    ] = None,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="How long to wait for the operator to confirm.")
    ] = "20s",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """End the run that is going, or between polls and retries the change that is under way.

    Example: statebook cancel database/shop
    """
    from statebook.triage.runs import cancelling

    patience = seconds_of("--timeout", timeout)
    if run is not None and not run.strip():  # an unset shell variable must not mean any run
        raise ConfigError("--run is empty; give an id from `statebook runs`, or leave it out")

    async def stop(feed: Feed, view: RunView) -> None:
        async with feed.following():
            view.say(await cancelling.cancel(feed, run, patience))

    on_object(stop, target, namespace, context, kubeconfig)


def on_object(
    act: Callable[[Feed, RunView], Awaitable[None]],
    target: list[str],
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
) -> None:
    import asyncio

    from statebook.cli.run_view import RunView
    from statebook.history.playbook_run import PLAYBOOK_RUNS
    from statebook.kube.client.api import cluster_at_hand
    from statebook.kube.resources import Ref
    from statebook.triage.runs.feed import Feed
    from statebook.triage.runs.following import instead_of_record
    from statebook.triage.targets import find_kind, find_object, split_target

    word, name = split_target(target)

    async def find_and_act() -> None:
        async with cluster_at_hand(kubeconfig, context) as api:
            kind = await find_kind(api, word, None)
            obj = await find_object(api, kind, namespace, name)
            if kind.resource == PLAYBOOK_RUNS:
                raise ConfigError(instead_of_record(obj))
            await act(Feed(api, Ref.of(kind.resource, obj), obj, namespace), RunView())

    asyncio.run(find_and_act())


def _warn_of_unreadable(feed: Feed, view: RunView) -> None:
    for problem in feed.scene.unreadable:
        view.note(f"Left out: {problem}. Someone may have edited it, and it can be deleted.")


def seconds_of(flag: str, text: str) -> float:
    from statebook.lifecycle.durations import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise ConfigError(f"{flag}: {error}") from None
