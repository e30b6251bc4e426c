"""Reads watches.yaml into a Project, or reports all that is wrong with it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from statebook.config.ansible.layout import Layout, is_file, is_folder, joined
from statebook.config.ansible.revision import revision
from statebook.config.ansible.sources import find_sources
from statebook.config.files.documents import read_source
from statebook.config.files.mistakes import Mistakes, Place, shown
from statebook.config.files.trees import parse_located
from statebook.config.watch import Entry, History, Project, Watch
from statebook.config.watches import credentials, states
from statebook.config.watches.change_control import build_approval
from statebook.config.watches.conversions import build_conversions
from statebook.config.watches.dependencies import build_dependency
from statebook.config.watches.entries import entry_fields
from statebook.config.watches.environment import Placeholders
from statebook.config.watches.hosts import build_hosts
from statebook.config.watches.machines import build_guards, build_machine
from statebook.config.watches.rollout import build_rollout
from statebook.config.watches.schema import SdkSchema, WatchSchema
from statebook.config.watches.sdk_entries import (
    former_watch,
    sdk_watch,
    with_labels_as_text,
    without_sdk_keys,
    without_states_keys,
)
from statebook.config.watches.validation import Validated, validate
from statebook.errors import ConfigError
from statebook.lifecycle.machine import DELETION_REQUESTED, LIFECYCLE
from statebook.lifecycle.rules import Names, Rules


def load_project(watches_file: Path) -> Project:
    """Raises one ConfigError with a line for every mistake."""
    path = joined(Path.cwd(), watches_file)
    if not is_file(path):
        other = path / "watches.yaml" if is_folder(path) else path.with_suffix(".yml")
        fix = shown(other) if is_file(other) else "PATH, or run this in the project's folder"
        raise ConfigError(f"{shown(path)}: no such file; pass --watches-file {fix}")
    mistakes, layout = Mistakes(path), Layout(path.parent)
    watches: list[Entry] = []
    first_lines: dict[tuple[str, str], int] = {}
    for entry, place in _entries(mistakes):
        if (watch := _watch(entry, layout, place)) is None:
            continue
        if (first := first_lines.get((watch.group, watch.kind))) is not None:
            place.report(
                f"{watch.kind}.{watch.group} is already watched on line {first}; "
                "one entry sees a kind's objects in all of its versions"
            )
        first_lines.setdefault((watch.group, watch.kind), place.line)
        watches.append(watch)
    if not watches and not mistakes.found:
        mistakes.add(1, "nothing is watched; add an entry with group, version, kind and states")
    mistakes.raise_any()
    return Project(path, tuple(watches))


def _entries(mistakes: Mistakes) -> Iterator[tuple[Any, Place]]:
    placeholders = Placeholders()
    for document in parse_located(placeholders.insert(read_source(mistakes.file)), mistakes):
        if isinstance(document.value, list):
            for n, entry in enumerate(document.value):
                yield _with_environment(entry, placeholders), document.place / n
        else:
            document.place.report('this must be a list of watches, each starting with "- group:"')


def _is_sdk(entry: Any) -> bool:
    keys = entry.keys() if isinstance(entry, dict) else set()
    return "states" not in keys and not keys.isdisjoint(("playbook", "role"))


def _with_environment(entry: Any, placeholders: Placeholders) -> Any:
    """Only what was written for Operator SDK expects ${VAR} to be replaced."""
    if _is_sdk(entry):
        return placeholders.filled(entry)
    as_written = placeholders.restored(entry)
    if isinstance(entry, dict) and "formerly" in entry:
        as_written["formerly"] = placeholders.filled(entry["formerly"])
    return as_written


def _watch(entry: Any, layout: Layout, place: Place) -> Entry | None:
    if _is_sdk(entry):
        entry = without_states_keys(entry, place)
        sdk = validate(SdkSchema, with_labels_as_text(entry), place)
        return sdk_watch(sdk.given, sdk, layout, place) if sdk.given else None
    checked = validate(WatchSchema, without_sdk_keys(entry, place), place)
    watch = _states_watch(checked.given, checked, layout, place) if checked.given else None
    if watch and checked.given and checked.given.formerly and checked.is_valid("formerly"):
        former = former_watch(checked.given.formerly, watch, layout, place)
        return replace(watch, former=former)
    return watch


def _states_watch(
    given: WatchSchema, checked: Validated[WatchSchema], layout: Layout, place: Place
) -> Watch | None:
    """Checks that would only repeat a mistake that validation has found are left out."""
    if not given.group:
        (place / "group").report("`states` needs a custom resource, so `group` cannot be empty")
    shared = entry_fields(given, place)
    dependencies = {
        name: build_dependency(name, each, place / "dependencies" / name)
        for name, each in given.dependencies.items()
        if checked.is_valid("dependencies", name)
    }
    conversions = build_conversions(
        given.conversions or (), given.version, layout, place / "conversions"
    )
    if not checked.is_valid("machine"):
        return None
    machine = LIFECYCLE
    if given.machine:
        machine = build_machine(given.machine, given.kind, place / "machine")
    before = len(place.mistakes.found)
    written = states.written_playbooks(given, machine, layout, place / "states")
    by_state = states.with_fallbacks(written, machine)
    declared = dependencies if checked.is_valid("dependencies") else None
    hosts = build_hosts(given, declared, layout, place / "hosts")
    by_state = hosts.with_fallback(by_state)
    playbooks = hosts.with_removed(by_state)
    sources = find_sources(playbooks.values(), given.vars, layout)
    if isinstance(given.states, str):
        states.check_folder(joined(layout.root, given.states), sources, machine, place / "states")
    if checked.is_valid("states") and (
        len(place.mistakes.found) == before or len(written) == len(given.states)
    ):
        states.check_coverage(written, machine, place / "states")
    cleans_up = DELETION_REQUESTED in by_state or not checked.is_valid("states")
    history = shared["history"] or (History() if given.has_previews else None)
    return Watch(
        **{**shared, "allow_empty_plays": hosts.allow_empty_plays, "history": history},
        playbooks=by_state,
        rules=Rules(
            playbooks=frozenset(by_state),
            machine=machine,
            poll_interval=given.poll_interval,
            reapply_period=given.reapply_period or None,
            names=Names(**given.names.model_dump(exclude_none=True)) if given.names else Names(),
            max_verbosity=given.max_verbosity,
            guards=build_guards(given.guards, machine, given.kind, place / "guards"),
            hosts=hosts.rules,
            approval=build_approval(given.approval, cleans_up, place / "approval"),
            report_drift=given.drift == "report",
            rollout=build_rollout(given.rollout, place / "rollout"),
        ),
        revision=revision(playbooks, given.vars, sources, layout.root),
        dependencies=dependencies,
        child_status=frozenset(given.watch_child_status),
        **credentials.credential_fields(given, checked.is_valid, dependencies, sources, place),
        ssh=hosts.ssh,
        removed=hosts.removed,
        conversions=conversions,
        converts=given.conversions is not None,
    )
