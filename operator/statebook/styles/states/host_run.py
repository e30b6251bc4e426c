"""What a run on an object's hosts is given, and what its result says about each of them."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from statebook.config.watch import Watch
from statebook.control import metrics
from statebook.control.slots import Slots
from statebook.errors import StatebookError
from statebook.execution.events import Event, TaskStarted
from statebook.execution.run import FILES, Result, Run
from statebook.execution.targets import INVENTORY, KNOWN_HOSTS, OFFERED, PINS, Targets, pin_lines
from statebook.kube.resources import Ref
from statebook.lifecycle.conclude import Outcome
from statebook.lifecycle.hosts.plan import targets_of
from statebook.lifecycle.hosts.results import tolerated
from statebook.lifecycle.hosts.roster import pinned_keys, with_keys
from statebook.lifecycle.hosts.values import HostResult, HostsOutcome
from statebook.lifecycle.record import Record
from statebook.styles.states.dependencies import Dependencies
from statebook.styles.states.status_writer import Notes

_LOOK_FOR_KEYS_EVERY = 0.1


class HostRun:
    """Changes nothing for a kind without `hosts`."""

    def __init__(self, watch: Watch, record: Record, slots: Slots, ref: Ref) -> None:
        """`record` names the run, and `ref` has a run slot."""
        self._watch, self._record, self._targets = watch, record, targets_of(record)
        self._forks = watch.ssh and slots.widen(ref, len(self._targets), watch.ssh.forks)
        self._logins: set[str] = set()
        self._began = False
        self._keys: dict[str, str] = {}
        self._folders: asyncio.Queue[Path] = asyncio.Queue()

    def to_mask(self, found: Dependencies) -> Dependencies:
        """Host keys are public, and masking their lines would hide addresses in every error."""
        secret = found.values.get(self._watch.ssh.credentials, {}) if self._watch.ssh else {}
        return replace(found, secrets=found.secrets - {secret.get(KNOWN_HOSTS)})

    def given(self, run: Run, dependencies: Dependencies) -> Run:
        ssh, rules = self._watch.ssh, self._watch.rules.hosts
        if ssh is None or rules is None:
            return run
        targets = Targets(
            self._targets,
            dependencies.values.get(ssh.credentials, {}) if self._targets else {},
            ssh.user,
            ssh.jump,
            pinned_keys(self._record.hosts) if ssh.first_use else None,
            tolerated(rules, self._record),
            ssh.default_pipelining,
        )
        arguments = [f"--inventory={each}" for each in (*ssh.inventories, f"{FILES}/{INVENTORY}")]
        arguments += [f"--forks={self._forks}", *["--force-handlers"] * ssh.default_force_handlers]

        def on_event(event: Event) -> None:
            self._began |= isinstance(event, TaskStarted)
            run.on_event(event)

        return replace(
            run,
            files={**run.files, **targets.files()},
            arguments=(*run.arguments, *arguments),
            on_event=on_event,
            on_files=self._folders.put_nowait,
            on_contact=self._logins.add,
            may_match_nothing=not self._targets,
        )

    async def pin_keys(self, writer: Notes) -> None:
        """Until cancelled. ssh waits in hooks/first_use.sh for a new key to be stored."""
        if not (self._watch.ssh and self._watch.ssh.first_use):
            return
        hosts = filter(None, (self._watch.ssh.jump, *self._targets.values()))
        ours, pins = {host.endpoint for host in hosts}, pinned_keys(self._record.hosts)
        folder = await self._folders.get()
        # The conclusion meets the same API error, and reports it. The folder ends with the run.
        with suppress(StatebookError, OSError), (folder / OFFERED).open() as offered:
            while True:
                await asyncio.sleep(_LOOK_FOR_KEYS_EVERY)
                if not (lines := offered.readlines()):
                    continue
                for endpoint, _, key in (line.strip().partition(" ") for line in lines):
                    if endpoint not in pins:
                        pins[endpoint] = key
                        if endpoint in ours:  # a play may have set another port
                            self._keys[endpoint] = key
                await writer.amend(lambda old: replace(old, hosts=with_keys(old.hosts, self._keys)))
                (folder / f"{PINS}.new").write_text(pin_lines(pins))
                (folder / f"{PINS}.new").replace(folder / PINS)

    def concluded(self, outcome: Outcome, result: Result) -> Outcome:
        if self._watch.ssh is None:
            return outcome
        lost = {name for name, n in result.hosts.items() if n["failures"] or n["unreachable"]}
        failure = result.failure
        played_out = failure is None or (failure.played_out and lost <= self._targets.keys())
        results, reached = {}, set()
        for name, host in self._targets.items():
            counts = result.hosts.get(name, {})
            if found := _result(counts, played_out, ran=self._began):
                results[name] = found
                metrics.HOST_RESULTS.labels(self._watch.kind, found.value).inc()
            # Without a recap, the last logins may have gone unreported.
            unknown = self._began and not result.hosts
            if unknown or host.endpoint in self._logins or counts.get("changed"):
                reached.add(name)
        hosts = HostsOutcome(
            results, result.host_failures, frozenset(reached), self._keys, played_out
        )
        facts = outcome.facts
        if failure and failure.permanent:
            facts = replace(facts, permanent_error=True)
        return replace(outcome, facts=facts, hosts=hosts)


def _result(counts: Mapping[str, int], played_out: bool, ran: bool) -> HostResult | None:
    if counts.get("unreachable"):
        return HostResult.UNREACHABLE
    if counts.get("failures"):
        return HostResult.FAILED
    if played_out:
        return HostResult.OK if counts else None
    return HostResult.UNFINISHED if ran else None
