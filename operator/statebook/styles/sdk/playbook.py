"""What an entry's playbook or role is given, and what its result means."""

import asyncio
import base64
import logging
from dataclasses import replace

from statebook.config.watch import SdkWatch
from statebook.control import metrics
from statebook.control.live_run import LiveRun
from statebook.control.object_limits import readable
from statebook.control.runlog import Log
from statebook.control.runner import Identity, Reporting, Runner
from statebook.execution.run import Result, Run
from statebook.kube.resources import Object
from statebook.lifecycle.durations import parse_duration
from statebook.lifecycle.terminating import waiting_for
from statebook.styles.sdk.children import Children
from statebook.styles.sdk.conditions import Outcome
from statebook.styles.sdk.settings import Settings
from statebook.styles.sdk.variables import object_variable, variables_for

_INJECT_ON = ("POST",)
"""ansible-operator gives no owner to what an apply creates, so such objects outlive theirs."""


async def run_entry(
    runner: Runner,
    watch: SdkWatch,
    settings: Settings,
    obj: Object,
    children: Children,
    live: LiveRun,
    log: Log,
) -> Outcome:
    finalizer = watch.finalizer if "deletionTimestamp" in obj["metadata"] else None
    # In a thread, because a spec may have a hundred thousand keys to spell.
    variables = await asyncio.to_thread(lambda: variables_for(watch, readable(obj)))
    if variables.withheld:
        names = ", ".join(name[:60] for name in variables.withheld[:10])
        whole = object_variable(watch)
        log.warning("An object cannot set %s. Playbooks can read it in %s_spec.", names, whole)
    level = logging.INFO if settings.logs_output else logging.DEBUG
    inject_on = _INJECT_ON if settings.injects_owner else ()
    state, reason = live.spec.state, live.spec.reason
    log.info("Running%s: %s", " the finalizer" if finalizer else "", reason)
    run = Run(
        playbook=finalizer.playbook if finalizer else watch.playbook,
        inputs=variables.text,
        vars=variables.templates,
        secrets=frozenset(_secrets_in(watch, obj)),
        arguments=settings.arguments,
        allow_empty_plays=watch.allow_empty_plays,
        as_sdk=True,
        workspace=children.owner.uid,
    )
    run = live.watching(run, settings.verbosity)
    identity = Identity(children.owner, children, inject_on, reads_by_list=True)
    children.begin_run()
    outcome = _outcome(await runner.run(run, identity, Reporting(obj, state, log, level)))
    children.deleted_by_others.clear()
    if not finalizer and (waiting := waiting_for(children.terminating)):
        log.info("%s", waiting)
        outcome = replace(outcome, waiting=waiting)
    live.ended_with(outcome.failure, live.cancelled.is_set())
    result = "failure" if outcome.failure else "success"
    metrics.RUNS.labels(watch.kind, state, reason, result).inc()
    return outcome


def _outcome(result: Result) -> Outcome:
    if result.failure:
        return Outcome(result.stats, result.failure.message)
    pause = result.facts.get("statebook_requeue_after")
    try:
        return Outcome(result.stats, None, None if pause is None else parse_duration(pause))
    except ValueError as error:
        return Outcome(result.stats, f"requeue_after: {error}")


def _secrets_in(watch: SdkWatch, obj: Object) -> set[str]:
    if (watch.api_version, watch.kind) != ("v1", "Secret"):
        return set()
    values = (obj.get("data") or {}).values()
    return {base64.b64decode(value).decode(errors="replace") for value in values if value}
