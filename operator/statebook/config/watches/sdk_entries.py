"""Reads the entries that are written for Operator SDK: a playbook or a role, and no states."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from statebook.config.ansible.layout import Layout, is_file, is_folder, joined
from statebook.config.files.mistakes import Place
from statebook.config.watch import Finalizer, Playbook, Role, SdkWatch, Watch
from statebook.config.watches.entries import check_vars, entry_fields
from statebook.config.watches.schema import FinalizerSchema, SdkKeysSchema, SdkSchema, WatchSchema
from statebook.config.watches.validation import Validated
from statebook.lifecycle.machine import DELETION_REQUESTED

_WITHOUT_STATES = {
    "dependencies": "read them with kubernetes.core.k8s_info",
    "watchChildStatus": "set a `reconcilePeriod`",
    "connectionSecret": "write the Secret with kubernetes.core.k8s",
    "vaultPassword": "mount the password, and set ANSIBLE_VAULT_PASSWORD_FILE",
    "serviceAccount": "it runs with the operator's rights",
    "hosts": "build the inventory with add_host",
    "approval": "review changes before they reach the cluster",
    "drift": "set `watchDependentResources: false` to leave drift alone",
    "rollout": "give the canaries an operator of their own, with a `selector`",
}
"""Keys that an entry in this style cannot have, and what to do instead."""


def sdk_watch(
    given: SdkSchema, checked: Validated[SdkSchema], layout: Layout, place: Place
) -> SdkWatch | None:
    shared = {**entry_fields(given, place), "plural": given.plural}
    if not (checked.is_valid("playbook") and checked.is_valid("role")):
        return None
    return _built(given, shared, layout, place, checked.is_valid("finalizer"))


def former_watch(given: SdkKeysSchema, watch: Watch, layout: Layout, place: Place) -> SdkWatch:
    """Only its finalizer ever runs again, so a playbook or role that it does not use may go."""
    if finalizer := given.finalizer:
        if finalizer.name == watch.rules.names.finalizer:
            (place / "formerly" / "finalizer" / "name").report(
                "the former finalizer needs a name of its own; leave out `names.finalizer`"
            )
        if DELETION_REQUESTED not in watch.playbooks:
            (place / "formerly" / "finalizer").report(
                "objects lose this finalizer once they settle, and nothing would clean up after "
                "them; add a DeletionRequested playbook under `states`"
            )
    for name, value in watch.vars.items():
        if found := re.search(r"\$\{([A-Za-z_]\w*)\}", str(value)):
            (place / "vars" / name).report(
                f"{found[0]} is not replaced in an entry with `states`; "
                f"write \"{{{{ lookup('env', '{found[1]}') }}}}\""
            )
    inherited = ("group", "version", "kind", "vars", "allow_empty_plays", "history")
    shared = {key: getattr(watch, key) for key in inherited}
    runs = finalizer is not None and not (finalizer.playbook or finalizer.role)
    return _built(given, shared, layout, place / "formerly", runs=runs)


def without_sdk_keys(entry: Any, place: Place) -> Any:
    """An entry that has just gained `states` is told where its other keys belong."""
    if not isinstance(entry, dict) or "states" not in entry:
        return entry
    only_sdk = SdkKeysSchema.model_fields.keys() - WatchSchema.model_fields.keys()
    left_over = entry.keys() & set(map(to_camel, only_sdk))
    for key in sorted(left_over):
        (place / key).report(
            f"`{key}` does not go with `states`; if the kind has objects from before it had "
            "states, move the key under `formerly`"
        )
    return {key: value for key, value in entry.items() if key not in left_over}


def without_states_keys(entry: dict[str, Any], place: Place) -> dict[str, Any]:
    """For an entry in Operator SDK's style, which has nowhere to say what it waits for."""
    for key in entry.keys() & _WITHOUT_STATES:
        (place / key).report(f"`{key}` needs an entry with `states`; else {_WITHOUT_STATES[key]}")
    return {key: value for key, value in entry.items() if key not in _WITHOUT_STATES}


def with_labels_as_text(entry: dict[str, Any]) -> dict[str, Any]:
    """ansible-operator takes `enabled: true` or `shard: 2` in a selector for text."""

    def as_text(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: as_text(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(as_text, value))
        return json.dumps(value) if isinstance(value, int) else value

    return entry | {"selector": as_text(entry["selector"])} if "selector" in entry else entry


def _built(
    given: SdkKeysSchema,
    shared: Mapping[str, Any],
    layout: Layout,
    place: Place,
    sound_finalizer: bool = True,
    runs: bool = True,
) -> SdkWatch:
    source = _source(given, layout, place) if runs else Path()
    if source is None:
        place.report(f"{shared['kind']} needs a `playbook` or a `role` here")
    playbook = Playbook(source or Path(), given.timeout)
    finalizer = given.finalizer if sound_finalizer else None
    return SdkWatch(
        **shared,
        playbook=playbook,
        finalizer=_finalizer(finalizer, playbook, layout, place / "finalizer")
        if finalizer
        else None,
        period=given.reconcile_period or None,
        manage_status=given.manage_status,
        watch_cluster_scoped=given.watch_cluster_scoped_resources,
        watch_annotations=given.watch_annotations_changes,
        snake_case=given.snake_case_parameters,
        templates_spec=not given.mark_unsafe,
        blacklist=frozenset(
            (f"{each.group}/{each.version}".lstrip("/"), each.kind) for each in given.blacklist
        ),
        written=frozenset(map(to_camel, given.model_fields_set)),
    )


def _finalizer(given: FinalizerSchema, usual: Playbook, layout: Layout, place: Place) -> Finalizer:
    check_vars(given.vars, place)
    source = _source(given, layout, place)
    if source is None and not given.vars:
        place.report("a finalizer needs a `playbook`, a `role`, or `vars` that mark its run")
    return Finalizer(given.name, replace(usual, source=source or usual.source), given.vars)


def _source(
    given: SdkKeysSchema | FinalizerSchema, layout: Layout, place: Place
) -> Path | Role | None:
    """As in ansible-operator, a playbook wins over a role, and the working folder is searched."""
    if given.playbook:
        here = joined(Path.cwd(), given.playbook)
        if is_file(here) and not is_file(joined(layout.root, given.playbook)):
            return here
        return layout.file(given.playbook, "playbook", place / "playbook")
    if not given.role:
        return None
    name = given.role
    if layout.role_folder(name) is None:
        bases = [*layout.configured("roles_path"), Path.cwd()]
        found = filter(is_folder, (joined(base / "roles", name) for base in bases))
        name = str(next(found, name))
    return replace(layout.role(name, None, place), gathers=True)
