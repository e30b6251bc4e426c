"""A watch's `hosts`, checked and frozen."""

from dataclasses import dataclass

from statebook.lifecycle.hosts.entries import Host


@dataclass(frozen=True)
class Ssh:
    """How a kind's runs reach their hosts. What decides is in the watch's `rules`."""

    credentials: str
    """The name of a dependency."""
    user: str | None = None
    first_use: bool = False
    jump: Host | None = None
    forks: int = 5
    inventories: tuple[str, ...] = ()
    """The project's own."""
    default_pipelining: bool = True
    default_force_handlers: bool = True
    """With `default_pipelining`: the project does not set it, so it is turned on."""
