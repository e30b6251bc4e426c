"""Which operator manages an object, where several share its kind by label selectors.

A live object belongs to whoever selects it. Its deletion belongs to whoever managed it last, since
only that operator's `vars` lead to its upstream. So the record lists the selector of each operator
that has looked after the object. That is a list, not one name, so that two whose selectors overlap,
as during an edit of watches.yaml, do not overwrite each other for ever.
"""

from dataclasses import replace

from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record

_MOST_MANAGERS = 16


def manages(seen: Observation) -> bool:
    selector, managers = seen.context.selector, seen.record.managers
    if not seen.deleting:
        return seen.selected
    if selector in managers:
        return True
    if seen.selected:
        # Unless it was relabelled too late for us to take it over, or we would be listed.
        return not managers or any(map(seen.matches, managers))
    # A record from before `managers` has a revision, which covers the playbooks and their vars.
    run = seen.record.runs.running or seen.record.runs.last_run
    return not managers and run is not None and run.inputs.revision == seen.context.revision


def with_this_manager(seen: Observation, record: Record) -> Record:
    """For a live object that we select. Those that no longer do are dropped."""
    managers = [selector for selector in record.managers if seen.matches(selector)]
    if seen.context.selector not in ("", *managers):
        managers.append(seen.context.selector)
    return replace(record, managers=tuple(managers[-_MOST_MANAGERS:]))
