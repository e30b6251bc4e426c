"""What the workers ask of the code that reconciles a kind, and what that code is given."""

from collections.abc import Callable, Collection, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from statebook.control.oversight import Oversight
from statebook.control.references import References
from statebook.control.runner import Runner
from statebook.control.slots import Slots
from statebook.kube.client.api import Api
from statebook.kube.client.discovery import Served
from statebook.kube.client.events import Events
from statebook.kube.resources import Object, Ref
from statebook.timing import Timing


@dataclass(frozen=True)
class Scope:
    """Which objects this process handles, and how to queue one."""

    namespaces: Collection[str]
    has: Callable[[Ref], bool]
    wake: Callable[[Ref, bool], None]


@dataclass(frozen=True)
class Services:
    """What all kinds share."""

    api: Api
    events: Events
    runner: Runner
    slots: Slots
    references: References
    scope: Scope
    timing: Timing
    oversight: Oversight
    duties: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)
    """What reconcilers do beside their steps. Each is run while this replica leads."""


@dataclass(frozen=True)
class Requeue:
    seconds: float
    same_change: bool = False
    """The next step carries on this one's work, and keeps its priority."""


class Reconciler(Protocol):
    served: Served
    longest_run: float

    def urgency(self, obj: Mapping[str, Any]) -> bool | None:
        """Whether an object from a watch event goes before routine work. None drops the event.

        Called on the watching thread, so it must look at nothing but `obj`.
        """

    async def reconcile(self, ref: Ref, obj: Object) -> Requeue | None:
        """One step on the object as it was just read. An ApiError has it repeated, with backoff.

        It claims a slot before it writes or runs anything for a playbook.
        """

    def forget(self, ref: Ref) -> None:
        """Drop all that is held in memory about an object."""
