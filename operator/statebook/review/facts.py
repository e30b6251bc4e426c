"""Checks the facts that playbooks set, as far as they are written literally."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jinja2
from jinja2 import nodes

from statebook.config.ansible.tasks import Task
from statebook.config.files.mistakes import hint, nearest, quoted
from statebook.config.status_schema import has_field
from statebook.config.watch import Watch
from statebook.kube.resources import Object
from statebook.lifecycle.facts import FACT_NAMES, OUR_FIELDS, PREFIX, read_facts
from statebook.lifecycle.machine import DELETED, IMPORT_REQUESTED
from statebook.lifecycle.rules import Rules
from statebook.review.findings import Finding

NEXT_STATE, EXTERNAL_ID, STATUS = (f"{PREFIX}{n}" for n in ("next_state", "external_id", "status"))


def fact_findings(
    watch: Watch, crd: Object | None, tasks: Mapping[str, Sequence[Task]]
) -> Iterator[Finding]:
    """`tasks` are those that each state's playbook reaches."""
    every = [task for each in tasks.values() for task in each]
    for task in every:
        yield from _names_and_values(task)
        yield from _status_fields(watch, crd, task)
        for target, certain in _next_states(task):
            states = [state for state in tasks if any(t.where == task.where for t in tasks[state])]
            runs_always = [state for state in states if certain and task in tasks[state]]
            yield from _moves(watch.rules, task, target, states, runs_always)
    rules = watch.rules
    saves_id = next((task for task in every if task.facts.get(EXTERNAL_ID) is not None), None)
    if saves_id and IMPORT_REQUESTED in rules.machine.states.keys() - rules.playbooks:
        yield Finding(
            f"{watch.kind} saves an external id but has no {IMPORT_REQUESTED} playbook, so an "
            "object restored from a backup would be Stalled; add one under `states`",
            saves_id.where,
            warning=True,
        )


def _names_and_values(task: Task) -> Iterator[Finding]:
    for name, value in task.facts.items():
        if _is_computed(name):
            continue
        if name.startswith(PREFIX):
            if problem := read_facts({name: None if _is_computed(value) else value}).problem:
                yield Finding(problem, task.where)
        elif near := nearest(name, FACT_NAMES, cutoff=0.85) or _unprefixed(name):
            message = f'Statebook does not read the fact {quoted(name)}; did you mean "{near}"?'
            yield Finding(message, task.where, warning=True)
    for name in task.vars:
        if name in FACT_NAMES:
            message = f"{name} has no effect under `vars`; set it with ansible.builtin.set_fact"
            yield Finding(message, task.where, warning=True)


def _unprefixed(name: str) -> str | None:
    """`message` and `status` are likely enough to be the author's own variables."""
    return PREFIX + name if name in ("next_state", "requeue_after", "permanent_error") else None


def _status_fields(watch: Watch, crd: Object | None, task: Task) -> Iterator[Finding]:
    fields = task.facts.get(STATUS)
    for name in fields if isinstance(fields, dict) else ():
        if name in OUR_FIELDS:
            yield Finding(read_facts({STATUS: {name: None}}).problem or "", task.where)
        elif crd and not _is_computed(name) and not has_field(crd, watch.version, ("status", name)):
            message = f"the CRD of {watch.kind} has no status.{name}; add it to the schema"
            # Kinds that share a task may each set other fields.
            yield Finding(message, task.where, warning=task.conditional)


def _next_states(task: Task) -> Iterator[tuple[str, bool]]:
    """Each state that the task can name, and whether it always does."""
    value = task.facts.get(NEXT_STATE)
    if not isinstance(value, str):
        return
    if not _is_computed(value):
        yield value, not task.conditional
        return
    try:
        body = jinja2.Environment().parse(value.strip()).body
    except jinja2.TemplateSyntaxError:
        return
    match body:
        case [nodes.Output(nodes=[expression])]:
            yield from ((name, False) for name in _branches(expression))


def _branches(expression: nodes.Node | None) -> Iterator[str]:
    if isinstance(expression, nodes.Const) and isinstance(expression.value, str):
        yield expression.value
    elif isinstance(expression, nodes.CondExpr):
        yield from (*_branches(expression.expr1), *_branches(expression.expr2))
    elif isinstance(expression, nodes.Filter) and expression.name.endswith("ternary"):
        for argument in expression.args:
            yield from _branches(argument)


def _moves(
    rules: Rules, task: Task, target: str, states: list[str], runs_always: list[str]
) -> Iterator[Finding]:
    """A task that several states share may choose by the state, so one legal use clears it."""
    prefix = f"{NEXT_STATE} is {quoted(target)}"
    if target not in rules.machine.states:
        if target:
            message = f"{prefix}, which is no state{hint(target, rules.machine.states)}"
            yield Finding(message, task.where)
        return
    forbidden = [name for name in states if target not in (name, *rules.machine.states[name].next)]
    at_fault = forbidden if forbidden == states else [s for s in forbidden if s in runs_always]
    if at_fault:
        state = rules.machine.states[at_fault[0]]
        allowed = ", ".join(dict.fromkeys((state.name, *state.next)))
        yield Finding(f"{prefix}, but {state.name} may only go to {allowed}", task.where)
    elif not can_enter(rules, target):
        yield Finding(f"{prefix}, which has no playbook; add one under `states`", task.where)


def can_enter(rules: Rules, name: str) -> bool:
    state = rules.machine.states[name]
    return state.settled or state.halted or name == DELETED or name in rules.playbooks


def _is_computed(value: Any) -> bool:
    text = json.dumps(value)
    return "{{" in text or "{%" in text
