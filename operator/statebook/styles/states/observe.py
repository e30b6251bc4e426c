"""Reads all that a decision about an object rests on. The operator and `explain` both use it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from statebook.config.watch import Watch
from statebook.control.drift import still_terminating
from statebook.control.object_limits import refusal
from statebook.control.references import References
from statebook.kube.children import is_among, ref_of
from statebook.kube.client.api import Api
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Ref
from statebook.lifecycle.managers import manages
from statebook.lifecycle.observation import Context, Observation, observe
from statebook.lifecycle.record import Child
from statebook.styles.states.children import Warn, compare_children
from statebook.styles.states.credentials import credential_refs, read_credentials
from statebook.styles.states.dependencies import Dependencies, locate, read_dependencies
from statebook.styles.states.host_access import with_hosts
from statebook.styles.states.protector import Protector


def observe_alone(watch: Watch, obj: Mapping[str, Any]) -> Observation:
    """What the object says by itself, with no request made."""
    return observe(watch.rules, obj, Context(watch.revision, selector=watch.selector))


async def observe_in_cluster(
    api: Api,
    watch: Watch,
    owner: Owner,
    obj: Mapping[str, Any],
    references: References | None,
    warn: Warn | None = None,
    protector: Protector | None = None,
) -> tuple[Observation, Dependencies]:
    """With `references`, a change to anything that is read here wakes the object.

    Without that and `protector`, nothing is followed and nothing is written.
    """
    seen = observe_alone(watch, obj)
    if not manages(seen) or (seen.deleting and (seen.annotations.orphan or not seen.has_finalizer)):
        return seen, Dependencies()
    if not seen.deleting and (refused := refusal(obj)):
        return seen.within(replace(seen.context, refused=refused)), Dependencies()
    located = await locate(api, watch.dependencies, obj)
    repaired, woken_by = _repaired_children(watch, seen), _children_with_status(watch, seen)
    awaited = seen.record.terminating if _may_run(watch, seen) else ()
    if references:
        named = [ref for ref in located.values() if isinstance(ref, Ref)]
        named += credential_refs(api, watch, owner, seen)
        references.follow(
            owner.ref, named, [*map(ref_of, (*repaired, *woken_by)), *map(ref_of, awaited)]
        )
        for ref in (each for each in located.values() if isinstance(each, Ref)):
            if warn and (why := references.untold_refusal(owner.ref, ref)):
                warn("NotWatched", f"Changes to {ref.resource} {ref} go unseen: {why}")
    read = partial(read_dependencies, api, watch.dependencies, located, owner.ref, references)
    found = await (protector.protected(owner.ref, seen.record, read, warn) if protector else read())
    credentials = await read_credentials(api, watch, owner, seen, found.values, bool(references))
    found = replace(found, credentials=credentials)
    api = credentials.acting(api) if references else api
    drifts, terminating = await compare_children(api, references, owner, repaired, woken_by, warn)
    terminating += await still_terminating(api, owner, awaited)
    context = replace(found.into(seen.context), drifts=drifts, terminating=terminating)
    return with_hosts(watch, seen.within(credentials.added_to(context)), found), found


def _children_with_status(watch: Watch, seen: Observation) -> tuple[Child, ...]:
    """Also in a state that waits for them, and in a deletion that waits for them to wind down."""
    state = seen.record.state
    runs = state in watch.playbooks and not seen.annotations.skip
    if not (runs and watch.child_status) or watch.rules.machine.states[state].halted:
        return ()
    return tuple(each for each in seen.record.children if is_among(each, watch.child_status))


def _repaired_children(watch: Watch, seen: Observation) -> tuple[Child, ...]:
    """Drift matters only where a playbook would repair it."""
    state = watch.rules.machine.states.get(seen.record.state)
    repairs = state is not None and state.settled and _may_run(watch, seen)
    return seen.record.children if watch.watch_children and repairs else ()


def _may_run(watch: Watch, seen: Observation) -> bool:
    paused = seen.annotations.skip and not seen.asks_for_preview
    return seen.record.state in watch.playbooks and not (seen.deleting or paused)
