"""Turns `states` into the playbook of each state, and finds those missing or of no use."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from statebook.config.ansible.layout import Layout, entries, is_file, is_folder, joined
from statebook.config.files.mistakes import Place, fold, nearest, quoted
from statebook.config.watch import Playbook, Role
from statebook.config.watches.machines import find_state, reachable
from statebook.config.watches.playbook_keys import PlaybookSchema
from statebook.config.watches.schema import WatchSchema
from statebook.lifecycle import machine as states
from statebook.lifecycle.machine import LIFECYCLE, Machine

_NEEDS = {
    states.DELETING: (states.DELETION_REQUESTED,),
}
_NEEDS_IN_LIFECYCLE = {
    states.UPDATING: (states.CREATED, states.IMPORTED),
    states.UPDATED: (states.CREATED, states.IMPORTED),
    states.IMPORTED: (states.IMPORT_REQUESTED,),
}


@dataclass(frozen=True)
class Written:
    """A state's playbook, and where the file names it."""

    playbook: Playbook
    place: Place


def written_playbooks(
    given: WatchSchema, machine: Machine, layout: Layout, place: Place
) -> dict[str, Written]:
    found: dict[str, Written] = {}
    for state, written in _listed(given, machine, layout, place):
        if found.setdefault(state, written) is not written:
            written.place.report(f"{state} has two playbooks; keep one")
    return found


def with_fallbacks(written: Mapping[str, Written], machine: Machine) -> dict[str, Playbook]:
    playbooks = {state: each.playbook for state, each in written.items()}
    if machine is LIFECYCLE and states.CREATED in playbooks:
        for state in (states.UPDATED, states.IMPORTED):
            playbooks.setdefault(state, playbooks[states.CREATED])
    return playbooks


def check_coverage(written: Mapping[str, Written], machine: Machine, place: Place) -> None:
    """Every state that needs a playbook has one, and every playbook can run."""
    declared = machine is not LIFECYCLE
    own = [state for state in machine.states.values() if state not in states.DELETION_STATES]
    working = [state.name for state in own if declared and not (state.settled or state.halted)]
    missing = [name for name in dict.fromkeys([machine.initial, *working]) if name not in written]
    for name in missing:
        if name in machine.states:
            place.report(f"state {name} needs a playbook under `states`")
    if states.DELETED in written:
        written[states.DELETED].place.report(
            "nothing runs in Deleted, as the object is gone; clean up in DeletionRequested"
        )
    for name, needs in (_NEEDS if declared else _NEEDS | _NEEDS_IN_LIFECYCLE).items():
        if name in written and not written.keys() & needs:
            written[name].place.report(
                f"the playbook of {name} can never run without one for {needs[0]}; add that one"
            )
    if declared and not missing:
        cut_off = reachable(machine, machine.states) - reachable(machine, written)
        for name in sorted(cut_off & written.keys()):
            written[name].place.report(
                f"the playbook of {name} can never run: no state that leads to it has a playbook"
            )


def check_folder(folder: Path, used: Collection[Path], machine: Machine, place: Place) -> None:
    """A misspelt deletion_requested.yml would otherwise leave every upstream behind, silently."""
    for path in _yaml_files(folder):
        if path not in used and (state := nearest(path.stem, machine.states, cutoff=0.75)):
            name = "".join(f"_{c}" if c.isupper() else c for c in state).lstrip("_").lower()
            if fold(path.stem) != fold(state):
                place.report(
                    f"{quoted(path.name)} is named after no state and nothing includes it; "
                    f'did you mean "{name}{path.suffix}"?'
                )


def _listed(
    given: WatchSchema, machine: Machine, layout: Layout, place: Place
) -> Iterator[tuple[str, Written]]:
    if isinstance(given.states, str):
        if not is_folder(folder := joined(layout.root, given.states)):
            fix = "; write `Initial: PATH` under it" if is_file(folder) else layout.near(folder)
            place.report(f"states: {quoted(given.states)} is not a folder{fix}")
        by_fold = {fold(name): name for name in machine.states}
        for path in _yaml_files(folder):
            if state := by_fold.get(fold(path.stem)):
                yield state, Written(Playbook(path, given.timeout), place)
        return
    for word, value in given.states.items():
        state = find_state(word, machine.states, given.kind, place / word)
        playbook = build_playbook(value, given.timeout, layout, place / word)
        if state:
            yield state, Written(playbook, place / word)


def build_playbook(
    given: str | PlaybookSchema, timeout: float, layout: Layout, place: Place
) -> Playbook:
    one = PlaybookSchema(playbook=given) if isinstance(given, str) else given
    return Playbook(_source(one, layout, place), one.timeout or timeout)


def _source(given: PlaybookSchema, layout: Layout, place: Place) -> Path | Role:
    if bool(given.playbook) == bool(given.role):
        place.report(f"{place.steps[-1]} needs either `playbook` or `role`, and not both")
    elif given.tasks_from and not given.role:
        (place / "tasksFrom").report("`tasksFrom` goes with `role`, not with `playbook`")
    if given.role:
        return layout.role(given.role, given.tasks_from, place)
    return layout.file(given.playbook, "playbook", place / "playbook") if given.playbook else Path()


def _yaml_files(folder: Path) -> list[Path]:
    return [p for p in entries(folder) if p.suffix.lower() in (".yml", ".yaml") and is_file(p)]
