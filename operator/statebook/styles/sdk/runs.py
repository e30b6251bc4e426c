"""One run of an entry's playbook or role, or of its finalizer's."""

import base64
import logging
import time

from statebook.config.watch import SdkWatch
from statebook.control import metrics
from statebook.control.reconciler import Services
from statebook.control.runlog import Log
from statebook.execution.events import Output
from statebook.execution.run import Result, Run
from statebook.kube.resources import Object
from statebook.lifecycle.durations import parse_duration
from statebook.lifecycle.tracker import Reason
from statebook.styles.sdk.children import Children
from statebook.styles.sdk.conditions import Outcome
from statebook.styles.sdk.settings import Settings
from statebook.styles.sdk.variables import object_variable, variables_for

_MARKING = ("POST",)
"""ansible-operator gives no owner to what an apply creates, so such objects outlive theirs."""


async def run_playbook(
    services: Services,
    watch: SdkWatch,
    settings: Settings,
    obj: Object,
    children: Children,
    reason: Reason,
    log: Log,
) -> Outcome:
    finalizer = watch.finalizer if "deletionTimestamp" in obj["metadata"] else None
    variables = variables_for(watch, obj)
    if variables.withheld:
        names = ", ".join(name[:60] for name in variables.withheld[:10])
        whole = object_variable(watch)
        log.warning("An object cannot set %s. Playbooks can read it in %s_spec.", names, whole)
    level = logging.INFO if settings.logs_output else logging.DEBUG
    verbosity = ["-" + "v" * settings.verbosity] if settings.verbosity else []
    marking = _MARKING if settings.marks_children else ()
    log.info("Running%s: %s", " the finalizer" if finalizer else "", reason.value)
    started = time.monotonic()
    async with services.proxy.admit(children.owner, children, marking) as access:
        run = Run(
            playbook=finalizer.playbook if finalizer else watch.playbook,
            inputs=variables.text,
            vars=variables.templates,
            secrets=frozenset({access.token, *_secrets_in(watch, obj)}),
            kubeconfig=access.kubeconfig,
            on_event=lambda e: (
                log.log(level, "%s", e.line) if isinstance(e, Output) and e.line.strip() else None
            ),
            arguments=(*verbosity, *settings.arguments),
        )
        with metrics.RUNNING.track_inprogress():
            outcome = _outcome(await services.executor.run(run))
    state, result = (
        "Finalize" if finalizer else "Reconcile",
        "failure" if outcome.failure else "success",
    )
    metrics.RUN_SECONDS.labels(watch.kind, state).observe(time.monotonic() - started)
    metrics.RUNS.labels(watch.kind, state, reason.value, result).inc()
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
