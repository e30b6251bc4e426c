"""Runs one playbook for one object. Every run of either style of watch goes through here.

The executor knows nothing of Kubernetes, and the proxy nothing of Ansible. This joins them:

1. Admit the run to the proxy, which gives it a kubeconfig of its own.
2. Run it. Its output goes to the log, its notices become Events, and the caller gets every event.
3. Take its access away, and count it.
"""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from statebook.control import metrics
from statebook.control.runlog import Log
from statebook.control.slots import Slots
from statebook.execution.events import Event, Notice, Output, TaskResult
from statebook.execution.redaction.ordinary import names_in
from statebook.execution.run import Executor, Mode, Result, Run
from statebook.kube.children import MOST_CHILDREN, ChildSet
from statebook.kube.client.events import Events
from statebook.kube.client.ownership import Owner
from statebook.kube.proxy.owner_injection import CREATING
from statebook.kube.proxy.server import Proxy
from statebook.kube.proxy.sightings import Entries

_NAMED = 10


@dataclass(frozen=True)
class Identity:
    """Who a run is in the cluster."""

    owner: Owner
    children: ChildSet
    """The proxy keeps this up to date."""
    inject_on: Collection[str] = CREATING
    """The HTTP methods that give an owner reference to what they create."""
    user: str | None = None
    """Whom to impersonate. None acts with the operator's own rights."""
    reads_by_list: bool = False
    """The right to list is enough to read an object by name."""


@dataclass(frozen=True)
class Reporting:
    """Where a run is told of."""

    obj: Mapping[str, Any]
    state: str
    """Its label in the metrics."""
    log: Log
    output_level: int = logging.INFO


class Runner:
    def __init__(self, executor: Executor, proxy: Proxy, events: Events, slots: Slots) -> None:
        self._executor, self._proxy, self._events, self._slots = executor, proxy, events, slots

    def discard(self, workspace: str) -> None:
        self._executor.discard(workspace)

    async def run(self, run: Run, identity: Identity, reporting: Reporting) -> Result:
        """In check mode the proxy makes every write a dry run, whatever the playbook does."""

        def on_event(event: Event) -> None:
            match event:
                case Output(line) if line.strip():
                    reporting.log.log(reporting.output_level, "%s", line)
                case TaskResult():
                    metrics.TASKS.labels(event.path).inc()
                case Notice(reason, message):
                    reporting.log.warning("%s", message)
                    self._events.post(reporting.obj, reason, message, warning=True)
            run.on_event(event)

        async def on_secrets(entries: Entries) -> None:
            run.redactor.add_entries(entries)
            await run.redactor.prepare()

        run.redactor.public |= names_in(reporting.obj)
        started = time.monotonic()
        async with self._proxy.admit(
            identity.owner,
            identity.children,
            identity.inject_on,
            user=identity.user,
            dry_run=run.mode is Mode.CHECK,
            reads_by_list=identity.reads_by_list,
            on_secrets=on_secrets,
        ) as access:
            secrets = run.secrets | {access.token}
            admitted = replace(
                run,
                kubeconfig=access.kubeconfig,
                secrets=secrets,
                on_event=on_event,
                on_process=partial(self._slots.set_process, identity.owner.ref),
            )
            with metrics.RUNNING.track_inprogress():
                result = await self._executor.run(admitted)
        seconds = time.monotonic() - started
        metrics.RUN_SECONDS.labels(identity.owner.kind, reporting.state).observe(seconds)
        if identity.children.overflowed:
            warning = f"Only {MOST_CHILDREN} children are recorded and watched."
            on_event(Notice("TooManyChildren", warning))
        deleted = {} if run.mode is Mode.CHECK else identity.children.deleted_by_others
        if lost := [name for ref, name in deleted.items() if ref not in identity.children]:
            more = f" and {len(lost) - _NAMED} more" if len(lost) > _NAMED else ""
            names = ", ".join(lost[:_NAMED]) + more
            on_event(Notice("ChildLost", f"Deleted, and not made again by this run: {names}."))
        return result
