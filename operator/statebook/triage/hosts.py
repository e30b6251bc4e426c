"""What `explain` says about an object's hosts."""

from collections.abc import Iterator

from statebook.lifecycle.hosts.values import Contact, RecordedHost, Roster

MOST_SHOWN = 30


def host_lines(roster: Roster) -> Iterator[str]:
    """Those that need attention come first."""
    lines = [f"{_title(host)}: left the list; {_standing(host)}" for host in roster.departed]
    present = sorted(roster.present, key=lambda host: not host.troubled)
    lines += [f"{_title(host)}: {_standing(host)}" for host in present]
    yield from lines[:MOST_SHOWN]
    if len(lines) > MOST_SHOWN:
        yield f"and {len(lines) - MOST_SHOWN} more"


def _title(host: RecordedHost) -> str:
    return host.name if host.name == host.endpoint else f"{host.name} ({host.endpoint})"


def _standing(host: RecordedHost) -> str:
    parts = (
        host.result or "no result yet",
        "never reached" if host.contact is Contact.NEVER else None,
        host.key and f"pinned to {host.key}",
        host.message,
    )
    return ", ".join(filter(None, parts))
