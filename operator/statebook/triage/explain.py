"""Says why an object is where it is. The next run is the lifecycle's own decision, not a guess."""

from collections.abc import Iterator, Sequence

from statebook.config.watch import Entry, Watch
from statebook.kube.client.api import Api
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.annotations import RECONCILE_AT
from statebook.lifecycle.decide import decide
from statebook.lifecycle.decisions import Hold, Ignore, Preview, Release, Start
from statebook.lifecycle.durations import format_duration, format_time
from statebook.lifecycle.hosts.plan import next_removal
from statebook.lifecycle.observation import Context, Observation, observe
from statebook.lifecycle.protection import holders
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.schedule import next_run
from statebook.lifecycle.status import stored_conditions
from statebook.lifecycle.tracker import Reason
from statebook.lifecycle.transitions import deadline_of
from statebook.styles.registry import style_of
from statebook.triage.credentials import credential_lines
from statebook.triage.hosts import host_lines
from statebook.triage.plans import words as about_plans
from statebook.triage.related import ChildReport, child_reports, observe_as_operator
from statebook.triage.rollout import as_paced, rollout_lines
from statebook.triage.runs.feed import Feed
from statebook.triage.runs.scene import Scene
from statebook.triage.targets import Kind

Section = tuple[str, Sequence[str]]

BECAUSE = {
    Reason.TRANSITION: "it entered that state",
    Reason.POLL: "it is polling",
    Reason.RETRY: "the run before did not succeed",
    Reason.SPEC_CHANGED: "its spec was edited",
    Reason.DEPENDENCY_CHANGED: "an object that it depends on changed",
    Reason.OPERATOR_CHANGED: "the playbooks changed",
    Reason.REAPPLY: "its reapply period came round",
    Reason.DRIFT: "a child was changed or deleted",
    Reason.CHILD_CHANGED: "the status of a child changed",
    Reason.HOSTS_REMOVED: "hosts left its list",
    Reason.REQUESTED: f"{RECONCILE_AT} asked for it",
}
MOST_CHILDREN_SHOWN = 30
_AFTER_THAT_RUN = "decided when that run ends. If its operator has died, the next one repeats it."
_IF_IT_STAYS = "If that does not happen, the operator is busy, stopped, or not watching here."


async def explain(api: Api, kind: Kind, obj: Object, now: float) -> str:
    watch = style_of(kind.watch).lifecycle if kind.watch else None
    ref = Ref.of(kind.resource, obj)
    seen = observe(watch.rules if watch else Rules(frozenset()), obj, Context())
    if seen.unreadable:
        sections: list[Section] = [("State", [seen.unreadable]), *_conditions(seen)]
    elif watch:
        children = await child_reports(api, seen.record)
        seen, dependencies = await observe_as_operator(api, watch, Owner.of(ref, obj), seen)
        seen = as_paced(seen)
        sections = [*_past(seen, now), ("Next run", list(_decided(watch, seen, now)))]
        sections += [("Rollout", await rollout_lines(api, watch, ref, seen))]
        sections += [("Credentials", await credential_lines(api, watch, Owner.of(ref, obj), seen))]
        sections += [("Dependencies", dependencies), *_made(seen.record, children, now)]
    elif "statebook" in seen.status and kind.watch is None:
        children = await child_reports(api, seen.record)
        sections = [*_past(seen, now), ("Next run", list(_recorded(seen, now)))]
        sections += _made(seen.record, children, now)
    else:
        sections = [("State", [_stateless(kind.watch, obj)]), *_conditions(seen)]
        sections += _from_history(await Feed(api, ref, obj, None).read_records(), now)
    if seen.deleting:
        held = ", ".join(obj["metadata"].get("finalizers") or ["nothing"])
        sections.insert(1, ("Deletion", [f"requested, and waiting for {held}"]))
    if users := holders(obj):
        sections.append(("Used by", [users]))
    return "\n".join([f"{kind.name} {ref}", *_laid_out(sections)])


def _stateless(watch: Entry | None, obj: Object) -> str:
    running = Scene(obj).condition("Running").get("message")
    if watch or running in ("Running reconciliation", "Awaiting next reconciliation"):
        return "none: its entry is in Operator SDK's style, which keeps only conditions"
    for owner in obj["metadata"].get("ownerReferences") or ():
        return f"none, as it is a child; try statebook explain {owner['kind']}/{owner['name']}"
    return "none is recorded: no Statebook operator with `states` for this kind has seen it"


def _from_history(scene: Scene, now: float) -> Iterator[Section]:
    """Nothing else names the runs of an Operator SDK entry."""
    for run in scene.runs[-1:]:
        spec, status = run.spec, run.status
        what = f"{spec.state} at {_moment(spec.started_at, now)}, {status.result}"
        where = f", now in {status.task}" if scene.present_run and status.task else ""
        yield "Running" if scene.present_run else "Last run", [what, f"id {spec.id}{where}"]


def _conditions(seen: Observation) -> Iterator[Section]:
    for name, condition in stored_conditions(seen.status).items():
        if name != "State":
            head = ", ".join(str(condition[k]) for k in ("status", "reason") if condition.get(k))
            yield name, [": ".join(filter(None, (head, str(condition.get("message") or ""))))]


def _past(seen: Observation, now: float) -> Iterator[Section]:
    record = seen.record
    since = f", since {_moment(record.transitions[-1].at, now)}" if record.transitions else ""
    begun = "statebook" in seen.status
    yield "State", [record.state + since, record.message] if begun else ["none yet"]
    yield from _conditions(seen)
    shown = " ".join(str(each.get("message")) for each in stored_conditions(seen.status).values())
    if (failure := record.retry.problem) and failure.rstrip(". ") not in shown:
        yield "Failure", [failure]
    yield "External id", [record.upstream.external_id or ""]
    if run := record.runs.last_run:
        took = format_duration(round(run.ended_at - run.started_at, 3))
        outcome = "failed after" if record.retry.error else "took"
        what = f"{run.state} at {_moment(run.started_at, now)}, {outcome} {took}"
        yield "Last run", [what, _because(run.reason), f"id {run.id}"]
    if run := record.runs.last_removal:
        yield "Last clean-up", [f"{run.id} at {_moment(run.started_at, now)}"]
    yield "Preview", list(about_plans.preview_lines(seen, lambda at: _moment(at, now)))
    yield "Hosts", list(host_lines(record.hosts))
    if run := record.runs.running:
        what = f"{run.state} since {_moment(run.started_at, now)}"
        where = f", now in {run.task}" if run.task else ""
        yield "Running", [what, _because(run.reason), f"id {run.id}{where}"]


def _decided(watch: Watch, seen: Observation, now: float) -> Iterator[str]:
    if seen.record.present_run:
        yield _AFTER_THAT_RUN
        return
    # A plan covers the operator's revision and all dependencies, which may not be known here.
    plan, edited = seen.record.changes.plan, seen.record.generation != seen.inputs.generation
    if plan and not (edited or seen.annotations.skip or seen.context.paced):
        yield from about_plans.waiting_lines(seen, seen.record) or [f"plan {plan.id}, due now"]
        return
    match decide(watch.rules, seen, now, ""):
        case Ignore() if seen.deleting and not seen.has_finalizer:
            yield "none: Statebook has no finalizer on it"
        case Ignore() if seen.deleting and seen.record.managers:
            yield f"left to the operator that selects {seen.record.managers[-1]}"
        case Ignore():
            yield f"none: its labels do not match the selector {watch.selector}"
        case Release():
            yield from ("none: the finalizer is due to be removed", _IF_IT_STAYS)
        case Start(record=record, reason=reason):
            yield from (f"{record.state}, due now", _because(reason), _IF_IT_STAYS)
        case Preview() as preview:
            yield about_plans.due_preview(watch.rules, seen, preview)
            yield from (_because(preview.start.reason), _IF_IT_STAYS)
        case Hold() as hold:
            yield from about_plans.held_by_plan(seen, hold) or _held(watch.rules, seen, hold, now)
            yield about_plans.drift_note(watch.rules, hold.record)


def _held(rules: Rules, seen: Observation, hold: Hold, now: float) -> Iterator[str]:
    record = hold.record
    state = rules.machine.states.get(record.state)
    if hold.stalled or state is None:
        told = stored_conditions(seen.status).get("Stalled", {}).get("message") == hold.stalled
        yield "none until a person acts" + (": see Stalled" if told else f": {hold.stalled}")
        return
    own = next_run(rules, seen, record, now)
    if hold.waiting or seen.annotations.skip or (hold.note and hold.note == seen.context.paced):
        yield f"held back: {hold.waiting or hold.note}"
    elif record.state != seen.record.state:
        yield from (f"a move to {record.state} is due now", _IF_IT_STAYS)
    elif record.state not in rules.playbooks:
        yield f"none: {record.state} has no playbook"
    elif due := next_removal(rules, seen, record, own, now) or own:
        yield from (f"{record.state} at {_moment(due.at, now)}", _because(due.reason))
        yield hold.note or ""
    else:
        yield "when its spec, a dependency, a child or the playbooks change"
    if deadline := deadline_of(state, record):
        yield f"Its deadline is {_moment(deadline, now)}, and leads to {state.on_error}."


def _recorded(seen: Observation, now: float) -> Iterator[str]:
    if seen.record.present_run:
        yield _AFTER_THAT_RUN
    elif waits := about_plans.waiting_lines(seen, seen.record):
        yield from waits
    elif "Stalled" in stored_conditions(seen.status):
        yield "none until a person acts: see Stalled"
    elif due := seen.record.runs.next_run:
        yield from (f"{seen.record.state} at {_moment(due.at, now)}", _because(due.reason))
    else:
        yield "none is recorded"
    yield "For reapplies and dependencies too, pass the operator's --watches-file."


def _made(record: Record, children: Sequence[ChildReport], now: float) -> Iterator[Section]:
    troubled_first = sorted(children, key=lambda each: each.standing == "as the last run left it")
    lines = [f"{each.child}, {each.standing}" for each in troubled_first[:MOST_CHILDREN_SHOWN]]
    more = len(children) - len(lines)
    yield "Children", [*lines, f"and {more} more" if more else ""]
    yield "Transitions", [f"{_moment(each.at, now)} to {each.state}" for each in record.transitions]


def _because(reason: Reason) -> str:
    return f"because {BECAUSE[reason]} ({reason.value})"


def _moment(at: float, now: float) -> str:
    span = format_duration(round(abs(at - now)))
    return f"{format_time(at, 'seconds')} ({f'in {span}' if at > now else f'{span} ago'})"


def _laid_out(sections: Sequence[Section]) -> Iterator[str]:
    width = max(len(title) for title, lines in sections if any(lines)) + 1
    for title, lines in sections:
        for n, line in enumerate(part for text in lines for part in text.splitlines()):
            yield printable(f"  {'' if n else f'{title}:':{width}}  {line}")


def printable(line: str) -> str:
    """Text from the cluster must not steer the terminal."""
    return "".join(c if c.isprintable() else " " for c in line)
