"""What hosts add to the decision about an object.

1. Record the list, or stall if it or the credentials are bad. A deletion keeps the recorded hosts.
2. The state's playbook answers an edit first, so that a replacement is tried before a host goes.
3. Then the `removed` playbook runs for the hosts that left. It is no part of any state: it has a
   backoff of its own, and leaves the state's plans, failures and tracker as they are.
4. Before a state's run, note that its hosts may be changed.
"""

import re
from dataclasses import replace

from statebook.lifecycle.decisions import Hold, Start
from statebook.lifecycle.hosts.entries import BadHostError, Host, read_hosts
from statebook.lifecycle.hosts.roster import by_name, follow_list, for_deletion
from statebook.lifecycle.hosts.values import FORGET_HOSTS, Contact, HostRules, RecordedHost, Roster
from statebook.lifecycle.machine import DELETION_STATES, IMPORT_REQUESTED
from statebook.lifecycle.observation import Observation, value_at
from statebook.lifecycle.record import NextRun, Record, RunRecord
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason, digest

_ROUTINE = (Reason.POLL, Reason.RETRY, Reason.REAPPLY, Reason.DRIFT)


def record_hosts(rules: Rules, seen: Observation, record: Record) -> Record | Hold:
    if rules.hosts is None:
        return record
    annotation = (seen.object["metadata"].get("annotations") or {}).get(FORGET_HOSTS, "")
    forgotten, problem = set(re.split(r"[\s,]+", annotation)), seen.context.hosts.problem
    held = replace(record, generation=seen.inputs.generation)
    if seen.deleting:
        roster = for_deletion(record.hosts, _listed_if_valid(rules.hosts, seen), forgotten)
        problem = problem if roster.present or roster.departed else None
    else:
        try:
            if (listed := _listed(rules.hosts, seen)) is None:
                return Hold(held, waiting=f"Waiting for {'.'.join(rules.hosts.source)} to be set.")
            roster = follow_list(rules.hosts, record.hosts, listed, forgotten)
        except BadHostError as error:
            return Hold(held, stalled=str(error))
    return Hold(held, stalled=problem) if problem else replace(record, hosts=roster)


def next_removal(
    rules: Rules, seen: Observation, record: Record, due: NextRun | None, now: float
) -> NextRun | None:
    """The run of the `removed` playbook, if it comes before `due`, the state's own."""
    roster, state = record.hosts, rules.machine.states[record.state]
    if rules.hosts is None or not roster.departed or seen.deleting:
        return None
    if state.halted or record.retry.permanent or record.runs.running:
        return None  # a person has to look first, or the state's run has to be repeated
    if due and record.runs.last_run and record.runs.last_run.inputs != seen.inputs:
        return None
    at, tried = now, roster.removal
    if tried and all(host.result for host in roster.departed):
        if tried.cancelled and tried.tried_with == asked_of(seen, seen.inputs.generation):
            return None
        if tried.tried_with == attempt_of(seen):
            at = max(now, min(tried.ended_at, now) + rules.backoff(tried.failures))
    first = due is None or due.at > at or (due.reason in _ROUTINE and at <= now)
    return NextRun(at, Reason.HOSTS_REMOVED) if first else None


def with_busy_host(seen: Observation, waiting: str) -> Observation:
    """For deciding again, when a start has to wait for another object's run."""
    return seen.within(replace(seen.context, hosts=replace(seen.context.hosts, busy=waiting)))


def start_removal(seen: Observation, record: Record, now: float, run_id: str) -> Start:
    run = RunRecord(run_id, record.state, Reason.HOSTS_REMOVED, seen.inputs, now)
    return Start(replace(record, runs=replace(record.runs, running=run)), run.reason)


def is_removal(run: RunRecord | None) -> bool:
    return run is not None and run.reason is Reason.HOSTS_REMOVED


def attempt_of(seen: Observation) -> str:
    return digest([vars(seen.inputs), seen.annotations.request])


def asked_of(seen: Observation, generation: int) -> str:
    """All by which a person resumes a clean-up. To remove an answered request is no new one."""
    return digest([generation, seen.annotations.request or seen.record.runs.request])


def about_to_reach(record: Record) -> Roster:
    """An import only looks, so its hosts are not ours to clean up until it has succeeded."""
    after = {Contact.NEVER: Contact.TRYING, Contact.TRYING: Contact.MADE}
    if record.state == IMPORT_REQUESTED:
        return record.hosts
    present = (replace(h, contact=after.get(h.contact, h.contact)) for h in record.hosts.present)
    return replace(record.hosts, present=tuple(present))


def targets_of(record: Record) -> dict[str, RecordedHost]:
    """The hosts of the run that the record names."""
    if is_removal(record.runs.running):
        return by_name(record.hosts.departed)
    return by_name(record.hosts.present + (record.hosts.departed if in_deletion(record) else ()))


def in_deletion(record: Record) -> bool:
    return any(state.name == record.state for state in DELETION_STATES)


def _listed(rules: HostRules, seen: Observation) -> tuple[Host, ...] | None:
    if rules.source[0] == "dependencies":
        # Taking a list that is not there for an empty one would retire every host.
        if (listed := seen.context.hosts.listed) is None:
            return None
    elif (listed := value_at(seen.object, rules.source)) is None:
        return ()
    return read_hosts(listed, ".".join(rules.source))


def _listed_if_valid(rules: HostRules, seen: Observation) -> tuple[Host, ...]:
    try:
        return _listed(rules, seen) or ()
    except BadHostError:
        return ()
