"""`statebook plan` and `approve`. They read no project."""

from __future__ import annotations

import shlex
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from statebook.cli.cluster_flags import Context, Kubeconfig, Namespace, Target
from statebook.cli.runs import WaitTimeout, on_object, seconds_of
from statebook.errors import ConfigError, StatebookError

if TYPE_CHECKING:
    from statebook.cli.run_view import RunView
    from statebook.triage.runs.feed import Feed

StartTimeout = Annotated[
    str, typer.Option(metavar="DURATION", help="How long the operator may do nothing about it.")
]


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def plan(
    command: typer.Context,
    target: Target,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Preview again, even if a plan waits.")
    ] = False,
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this host's tasks.")
    ] = None,
    output: Annotated[Format, typer.Option("--output", "-o", help="The format.")] = Format.TEXT,
    start_timeout: StartTimeout = "30s",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show the plan that waits for approval, or else what a run would change now.

    Example: statebook plan database/shop --namespace team-a
    """
    import json

    from statebook.cli import plan_view
    from statebook.triage.plans.fetching import fetch

    patience = seconds_of("--start-timeout", start_timeout)
    if host is not None and output is Format.JSON:
        raise ConfigError("--output json has every host; leave out --host")

    async def show(feed: Feed, view: RunView) -> None:
        async with feed.following():
            found = await fetch(feed, view, patience, fresh)
        if output is Format.JSON:
            typer.echo(json.dumps(plan_view.as_json(found), indent=2))
        else:
            words = ["approve", "/".join(target), found.plan.id if found.plan else ""]
            approve = _command(command, words, namespace, context, kubeconfig)
            view.lines(plan_view.lines(found, host, approve))
        if found.no_record:
            raise StatebookError(f"Its tasks cannot be shown. {found.no_record}")

    on_object(show, target, namespace, context, kubeconfig)


def approve(
    command: typer.Context,
    words: Annotated[
        list[str], typer.Argument(metavar="KIND/NAME ID", help="The id that `plan` printed.")
    ],
    wait: Annotated[
        bool, typer.Option("--wait", help="Until the change is applied, and fail if it is not.")
    ] = False,
    start_timeout: StartTimeout = "30s",
    timeout: WaitTimeout = "0",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Approve the plan that waits. It is previewed again, and applied if that shows the same.

    Example: statebook approve database/shop 3f9c1a07be42 --wait
    """
    import asyncio

    from statebook.triage.plans import approving
    from statebook.triage.plans.fetching import changes_in

    patience = seconds_of("--start-timeout", start_timeout)
    limit = seconds_of("--timeout", timeout)
    target, plan_id = words[:-1], words[-1].strip()
    if not plan_id or "/" not in "/".join(target):
        raise ConfigError(
            "name the object and the id that `statebook plan` printed for it, "
            "as in: database/shop 3f9c1a07be42"
        )
    see = _command(command, ["plan", "/".join(target)], namespace, context, kubeconfig)

    async def give(feed: Feed, view: RunView) -> None:
        async with feed.following():
            view.say(await approving.approve(feed, plan_id, view, patience, see))
            given = changes_in(feed.scene).plan
            if given and given.findings.incomplete:
                view.note("Its preview was incomplete, so the change may do more than was shown.")
            if not wait or (given and given.harmless):
                return
            try:
                outcome = approving.await_outcome(feed, plan_id, view, patience, see)
                view.say(await asyncio.wait_for(outcome, limit or None))
            except TimeoutError:
                raise StatebookError(
                    f"The change had not been applied after --timeout {timeout}. The approval "
                    "stays. `statebook explain` says where the object is."
                ) from None

    on_object(give, target, namespace, context, kubeconfig)


def _command(
    present: typer.Context,
    words: list[str],
    namespace: str | None,
    context: str | None,
    kubeconfig: Path | None,
) -> str:
    """Another command about the same object, to be pasted into the same shell."""
    flags = {"-n": namespace, "--context": context, "--kubeconfig": kubeconfig}
    given = [word for flag, value in flags.items() if value for word in (flag, str(value))]
    return f"{present.find_root().info_name} {shlex.join([*words, *given])}"
