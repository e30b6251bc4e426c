"""One object's part in a rollout: what its record notes, and whether a run needs a turn.

A run needs one if it brings a new revision that nobody asked for on this object, and the object is
at rest or was left failing by an earlier revision. Any other object has a change of its own to
finish, perhaps against a deadline, and the operator has no older files to finish it with.
"""

from dataclasses import replace

from statebook.lifecycle.decisions import Decision, Hold, Preview, Start
from statebook.lifecycle.hosts.plan import is_removal
from statebook.lifecycle.managers import manages
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rollout.values import Place, Standing, Trial
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason


def with_trial(rules: Rules, seen: Observation, decision: Decision) -> Decision:
    """Whatever else is decided, the record says how the object has fared with a new revision."""
    if seen.deleting or not isinstance(decision, Hold | Start):
        return decision
    if rules.rollout is None:
        return _noting(decision, None)
    before = seen.record if isinstance(decision, Start) else decision.record
    trial, revision = _trial(rules, seen, before), _revision_of(decision.record)
    if revision and revision != _revision_of(before):
        at_rest = before.progress.tracker is not None
        if trial and trial.failed_before:
            trial = Trial(revision, failed=not at_rest, failed_before=True)
        elif trial or at_rest:
            trial = Trial(revision)
    return _noting(decision, trial)


def _noting(decision: Hold | Start, trial: Trial | None) -> Decision:
    if decision.record.trial == trial:
        return decision
    return replace(decision, record=replace(decision.record, trial=trial))


def place_of(rules: Rules, seen: Observation, decision: Decision | None = None) -> Place | None:
    """None if the object is no part of the rollout.

    Only a decision shows that it asks for a turn. All else follows from its record, so a new leader
    and `explain` count as the last leader did.
    """
    if rules.rollout is None or seen.deleting or not manages(seen):
        return None
    first = seen.matches(rules.rollout.first)
    if decision and _needs_turn(rules, seen, decision):
        return Place(Standing.WAITING, first, _harmed(_trial(rules, seen, seen.record)))
    record = decision.record if isinstance(decision, Hold | Start) else seen.record
    return Place(_standing(rules, seen, record), first)


def _needs_turn(rules: Rules, seen: Observation, decision: Decision) -> bool:
    """The preview just before an approved run needs it too, or it would be stale by that run."""
    start = decision.start if isinstance(decision, Preview) and decision.confirms else decision
    if not isinstance(start, Start) or not _would_spread(seen, start.reason):
        return False
    record, trial = seen.record, _trial(rules, seen, seen.record)
    if trial and not trial.failed:
        return False  # it keeps the turn that it had for the revision before
    return record.progress.tracker is not None or (_harmed(trial) and _failing(rules, record))


def _would_spread(seen: Observation, reason: Reason) -> bool:
    """A shared Secret, or a dependency that came with the revision, changes for all at once."""
    if reason is Reason.DEPENDENCY_CHANGED:
        return _revision_of(seen.record) != seen.inputs.revision
    return reason is Reason.OPERATOR_CHANGED


def _standing(rules: Rules, seen: Observation, record: Record) -> Standing:
    trial = _trial(rules, seen, record)
    if seen.annotations.skip:
        return Standing.EXEMPT
    if trial and not trial.failed:
        return Standing.UNDER_WAY
    if _revision_of(record) not in (None, seen.inputs.revision):
        if _halted(rules, record):  # only a person resumes it
            return Standing.FAILED_BEFORE
        return Standing.DUE if record.state in rules.playbooks else Standing.EXEMPT
    if trial and trial.failed_before:
        return Standing.FAILED_BEFORE
    if trial or _failing(rules, record):
        return Standing.FAILING
    return Standing.DONE if _settled(rules, record) else Standing.CHANGING


def _trial(rules: Rules, seen: Observation, record: Record) -> Trial | None:
    """The record's, brought up to date with how its last run ended."""
    trial, revision = record.trial, _revision_of(record)
    if revision is None or _settled(rules, record):
        return None
    if not _failing(rules, record):
        return trial
    if trial:
        # A record keeps its error during the next run, which may be the first of a new revision.
        return trial if record.runs.running else replace(trial, failed=True)
    return None if revision == seen.inputs.revision else Trial(revision, True, failed_before=True)


def _revision_of(record: Record) -> str | None:
    """That of the latest run of a state's playbook."""
    running, last = record.runs.running, record.runs.last_run
    run = running if running and not is_removal(running) else last
    return run.inputs.revision if run else None


def _settled(rules: Rules, record: Record) -> bool:
    applied = record.progress.tracker
    if applied is None or record.retry.problem:
        return False
    return applied.revision == _revision_of(record) or record.state not in rules.playbooks


def _failing(rules: Rules, record: Record) -> bool:
    return record.retry.problem is not None or _halted(rules, record)


def _halted(rules: Rules, record: Record) -> bool:
    state = rules.machine.states.get(record.state)
    return state is not None and state.halted


def _harmed(trial: Trial | None) -> bool:
    return trial is not None and trial.failed and not trial.failed_before
