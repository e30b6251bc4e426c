"""What holds for the conditions of every version of every object that Statebook writes."""

import re
from collections.abc import Collection, Iterator

from statebook.lifecycle.machine import STATE_NAME
from statebook.local.api import Object
from statebook.testing.conditions import condition, conditions, describe, label

READY_FORMS = {("True", "Settled"), ("False", "Pending"), ("False", "Error")}


def check_conditions(obj: Object, states: Collection[str] | None = None) -> None:
    """Raise AssertionError with each broken rule.

    A watch may declare its own machine, so without `states` any well-formed name is a state's.
    """
    __tracebackhide__ = True
    if broken := list(_broken_rules(obj, states)):
        raise AssertionError(f"{label(obj)}: {'; '.join(broken)}\n{describe(obj)}")


def _broken_rules(obj: Object, states: Collection[str] | None) -> Iterator[str]:
    types = [each.get("type") for each in conditions(obj)]
    if len(types) != len(set(types)):
        yield "a condition's type appears twice"
    state, ready, stalled = (condition(obj, name) for name in ("State", "Ready", "Stalled"))
    if state is None or ready is None:
        yield "State and Ready must both be present"
        return

    name = state.get("reason", "")
    if not (re.fullmatch(STATE_NAME, name) if states is None else name in states):
        yield "State's reason is not a state's name"
    form = (ready.get("status"), ready.get("reason"))
    if form not in READY_FORMS:
        yield "Ready is none of True/Settled, False/Pending and False/Error"
    if state.get("status") != "True" and form != ("False", "Error"):
        yield "State is not True, but Ready is not False/Error"
    if ready.get("reason") == "Error" and not ready.get("message"):
        yield "Error has no message"

    observed = obj["status"].get("observedGeneration")
    if ready.get("status") == "True" and (
        observed is None or ready.get("observedGeneration") != observed
    ):
        yield "Ready is True for another generation than status.observedGeneration"
    generations = [observed, *(each.get("observedGeneration") for each in conditions(obj))]
    if any(each is not None and each > obj["metadata"]["generation"] for each in generations):
        yield "an observedGeneration is ahead of metadata.generation"

    if stalled is not None:
        if stalled.get("status") != "True" or not stalled.get("message"):
            yield "Stalled is present without status True and a message"
        if ready.get("status") != "False":
            yield "Stalled is present, but Ready is not False"
    for ours in (state, ready, stalled):
        if ours is not None and not ours.get("lastTransitionTime"):
            yield f"{ours['type']} has no lastTransitionTime"
