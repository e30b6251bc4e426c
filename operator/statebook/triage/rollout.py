"""What `explain` says about a rollout. It counts as the operator does, from the stored records."""

from collections import defaultdict
from dataclasses import replace

from statebook.config.watch import Watch
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Ref
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.rollout.notes import noted_wait
from statebook.lifecycle.rollout.queue import holds_back_the_rest
from statebook.lifecycle.rollout.values import Place, Standing
from statebook.styles.states.rollout import places

MOST_NAMED = 5


def as_paced(seen: Observation) -> Observation:
    """Only the operator knows its revision and whose turn it is, so its note is believed."""
    if (noted := noted_wait(seen)) is None:
        return seen
    revision, note = noted
    return seen.within(replace(seen.context, revision=revision, paced=note))


async def rollout_lines(api: Api, watch: Watch, ref: Ref, seen: Observation) -> list[str]:
    """Only for an object that waits for the rollout or has a part in it, as it takes a listing."""
    if watch.rules.rollout is None or not (seen.context.paced or seen.record.trial):
        return []
    watch = replace(watch, revision=seen.inputs.revision)  # the files at hand may be others
    for namespaces in ([], [ref.namespace or ""]):
        try:
            found = {
                key: place async for key, place in places(api, watch, ref.resource, namespaces)
            }
        except ApiError as error:
            if error.status != 403:
                raise
        else:
            return _summary(watch.revision, found, " in this namespace" if namespaces else "")
    return [f"You may not list {ref.resource}, so the other objects are not shown."]


def _summary(revision: str, found: dict[Ref, Place], where: str) -> list[str]:
    those = defaultdict[Standing, list[Ref]](list)
    for ref, place in found.items():
        those[place.standing].append(ref)
    done, due = len(those[Standing.DONE]), len(those[Standing.DUE])
    groups = {
        "Failing": those[Standing.FAILING],
        "Under way": those[Standing.UNDER_WAY],
        "First, and unfinished": [
            ref for ref, place in found.items() if holds_back_the_rest(place)
        ],
    }
    if all(place.first for place in found.values()):  # there is no rest to hold back
        del groups["First, and unfinished"]
    head = f"revision {revision}: of {len(found)} objects{where}, {done} done and {due} to go"
    return [head, *(f"{title}: {_named(refs)}" for title, refs in groups.items() if refs)]


def _named(refs: list[Ref]) -> str:
    more = len(refs) - MOST_NAMED
    return ", ".join(map(str, refs[:MOST_NAMED])) + (f" and {more} more" if more > 0 else "")
