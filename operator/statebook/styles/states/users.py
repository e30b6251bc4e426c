"""Finds who uses protected dependencies, from a fresh list. The operator and `release` both do."""

from collections import defaultdict
from collections.abc import Container

from statebook.config.watch import Watch
from statebook.kube.client.api import Api
from statebook.kube.client.metadata_watch import pages
from statebook.kube.resources import Ref, Resource
from statebook.lifecycle.observation import Context, Observation, observe
from statebook.lifecycle.protection import User, uses_of
from statebook.lifecycle.related import Use
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.status import stored_conditions
from statebook.lifecycle.waiting import condition_holds
from statebook.styles.states.dependencies import locate


def ref_of_use(use: Use) -> Ref:
    return Ref(Resource(use.api_version, use.resource), use.namespace, use.name)


class Users:
    """Those of one kind in one namespace, whichever operator or shard looks after them."""

    def __init__(self) -> None:
        self._by_target = defaultdict[object, list[User]](list)

    def of(self, ref: Ref) -> list[User]:
        return self._by_target[Use(*ref.resource, ref.name, "always", ref.namespace).target]

    @classmethod
    async def listed(
        cls,
        api: Api,
        resource: Resource,
        namespace: str | None,
        watch: Watch | None,
        but: Container[Ref] = (),
    ) -> "Users":
        users, rules = cls(), watch.rules if watch else Rules(frozenset())
        async for page in pages(api, resource.path(namespace)):
            for obj in page["items"]:
                seen, ref = observe(rules, obj, Context()), Ref.of(resource, obj)
                uses = list(uses_of(seen))
                if watch and seen.has_finalizer and (seen.unreadable or not seen.has_record):
                    # Its record is lost, so it may have an upstream on whatever it names.
                    for key, named in (await locate(api, watch.dependencies, obj)).items():
                        protect = watch.dependencies[key].protect
                        if protect and isinstance(named, Ref) and named != ref:
                            uses.append(Use(*named.resource, named.name, protect, named.namespace))
                for use in uses if ref not in but else ():
                    user = User(
                        f"{obj['kind']} {ref}", use.protect, seen.deleting, _stalled_since(seen)
                    )
                    users._by_target[use.target].append(user)
        return users


def _stalled_since(seen: Observation) -> str | None:
    if not condition_holds(seen.object, "Stalled"):
        return None
    return str(stored_conditions(seen.status)["Stalled"].get("lastTransitionTime"))
