"""What a run's results on its hosts mean: for each host, and for the run as a whole."""

from dataclasses import replace

from statebook.lifecycle.hosts.conditions import trouble_on
from statebook.lifecycle.hosts.plan import asked_of, attempt_of, in_deletion, is_removal, targets_of
from statebook.lifecycle.hosts.roster import with_keys
from statebook.lifecycle.hosts.values import (
    FORGET_HOSTS,
    Contact,
    HostResult,
    HostRules,
    HostsOutcome,
    RecordedHost,
    Removal,
)
from statebook.lifecycle.machine import IMPORT_REQUESTED
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import NextRun, Record, RunRecord
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason

_MOST_MESSAGES = 10
"""Only so many hosts keep the cause of their failure, or 1,000 of them would fill the record."""
_LONGEST_MESSAGE = 400


def tolerated(rules: HostRules, record: Record) -> int:
    """How many hosts the run that the record names may lose, and still go on."""
    if is_removal(record.runs.running) or in_deletion(record):
        return len(targets_of(record))  # it will fail, but the others are cleaned up meanwhile
    return rules.tolerated(len(record.hosts.present))


def judge(rules: HostRules, ran: Record, outcome: HostsOutcome, failure: str | None) -> str | None:
    """The run's failure, or None if what went wrong is tolerated. `ran` names the run."""
    troubled = [host for host in _with_results(ran, outcome, only_news=True) if host.troubled]
    if failure is None or not troubled:
        return failure
    if not outcome.played_out:
        # Its cause may lie elsewhere, as in a timeout.
        return failure if len(troubled) == 1 else f"{failure.rstrip('.')}. {trouble_on(troubled)}"
    if in_deletion(ran) or is_removal(ran.runs.running):
        return f"{trouble_on(troubled)} To give a host up, name it in {FORGET_HOSTS}."
    allowed = tolerated(rules, ran)
    if len(troubled) > allowed:
        return trouble_on(troubled) + (f" At most {allowed} may fail." if allowed else "")
    if HostResult.OK not in outcome.results.values():
        return f"No host succeeded. {trouble_on(troubled)}"
    return None


def after_state_run(ran: Record, record: Record, outcome: HostsOutcome, failed: bool) -> Record:
    """`record` has the run's other consequences already."""
    importing = ran.state == IMPORT_REQUESTED == record.state
    if importing or (ran.state == IMPORT_REQUESTED and failed):
        outcome = replace(outcome, reached=frozenset())
    hosts, count = _with_results(ran, outcome), len(ran.hosts.present)
    degraded = any(host.troubled for host in hosts[:count])
    roster = replace(
        ran.hosts,
        present=hosts[:count],
        departed=hosts[count:] or ran.hosts.departed,
        degraded_runs=ran.hosts.degraded_runs + (not failed) if degraded else 0,
    )
    # A playbook that trusted its checksums would skip the work that those hosts have missed.
    stale = record.progress.stale_checksums or degraded
    progress = replace(record.progress, stale_checksums=stale)
    return replace(record, hosts=with_keys(roster, outcome.keys), progress=progress)


def after_removal(
    rules: Rules,
    before: Observation,
    record: Record,
    outcome: HostsOutcome,
    error: str,
    now: float,
    cancelled: bool = False,
) -> Record:
    """`error` is empty if the playbook succeeded. Otherwise it may have for some of the hosts."""
    record = replace(record, hosts=with_keys(record.hosts, outcome.keys))
    hosts = _with_results(record, outcome)
    fates = [outcome.results.get(name, HostResult.OK) for name in targets_of(record)]
    ended = not error or (outcome.played_out and any(fate is not HostResult.OK for fate in fates))
    left = tuple(
        host if fate is not HostResult.OK else replace(host, result=HostResult.UNFINISHED)
        for host, fate in zip(hosts, fates, strict=True)
        if not (ended and fate is HostResult.OK)
    )
    failures = record.hosts.removal.failures + 1 if record.hosts.removal else 1
    tried_with = asked_of(before, before.inputs.generation) if cancelled else attempt_of(before)
    removal = Removal(failures, now, tried_with, error, cancelled) if left else None
    roster = replace(record.hosts, departed=left, removal=removal)
    if any(name in outcome.reached for name in _look_alikes(record)):
        record = _reapplied(rules, record, now)
    runs = record.runs
    answered = runs.running.id if cancelled and runs.running else runs.cancel
    return replace(record, hosts=roster, runs=replace(runs, running=None, cancel=answered))


def after_lost_removal(rules: Rules, seen: Observation, record: Record, now: float) -> Record:
    """Its operator died. Its hosts are still recorded, so it is due again unless cancelled."""
    run = record.runs.running
    if run is None or not is_removal(run):
        return record
    lost = replace(run, finished_at=now, task=None)
    record = replace(record, runs=replace(record.runs, last_removal=lost))
    if seen.annotations.cancel == run.id:
        return after_removal(
            rules, seen, record, HostsOutcome(), "the run was cancelled", now, True
        )
    if _look_alikes(record):
        record = _reapplied(rules, record, now)
    return replace(record, runs=replace(record.runs, running=None))


def without_retries(seen: Observation, record: Record, last: RunRecord) -> Record:
    """Cancels a clean-up that waits to be tried again after the run `last`."""
    removal = record.hosts.removal
    if removal is None or removal.cancelled:
        return record
    removal = replace(
        removal,
        tried_with=asked_of(seen, last.inputs.generation),
        error=f"The clean-up was cancelled after run {last.id}. Before that: {removal.error}",
        cancelled=True,
    )
    return replace(record, hosts=replace(record.hosts, removal=removal))


def _reapplied(rules: Rules, record: Record, now: float) -> Record:
    record = replace(record, progress=replace(record.progress, stale_checksums=True))
    state, planned = rules.machine.states.get(record.state), record.runs.next_run
    at_rest = state and state.settled and state.name in rules.playbooks
    if at_rest and not record.retry.failures and (not planned or planned.at > now):
        return record.planning(NextRun(now, Reason.REAPPLY))
    return record


def _look_alikes(record: Record) -> list[str]:
    """Hosts that left, but may be a present machine under another address or name.

    Cleaning one up may undo the state's work, so the state's playbook runs again.
    """
    present = {each for host in record.hosts.present for each in (host.name, host.endpoint)}
    return [
        name for name, host in targets_of(record).items() if {host.name, host.endpoint} & present
    ]


def _with_results(
    ran: Record, outcome: HostsOutcome, only_news: bool = False
) -> tuple[RecordedHost, ...]:
    """The run's targets, in their order. With `only_news`, just those that it has a result for."""
    hosts, messages = [], 0
    for name, host in targets_of(ran).items():
        if name in outcome.reached:
            host = replace(host, contact=Contact.MADE)
        elif host.contact is Contact.TRYING:
            host = replace(host, contact=Contact.NEVER)
        if name in outcome.results:
            message = outcome.messages.get(name, "")[:_LONGEST_MESSAGE]
            host = replace(host, result=outcome.results[name], message=message)
        elif only_news:
            continue
        messages += bool(host.message)
        hosts.append(host if messages <= _MOST_MESSAGES else replace(host, message=""))
    return tuple(hosts)
