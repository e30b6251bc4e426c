"""Keeps the recorded hosts in step with the list, and says which of them a run is for."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from statebook.lifecycle.hosts.entries import LARGEST_LIST, MOST_HOSTS, BadHostError, Host
from statebook.lifecycle.hosts.values import FORGET_HOSTS, Contact, HostRules, RecordedHost, Roster


def follow_list(
    rules: HostRules, roster: Roster, listed: Sequence[Host], forgotten: Collection[str]
) -> Roster:
    """A machine is known by its address and port, so a new name alone cleans up nothing."""
    recorded = {(host.name, host.endpoint): host for host in (*roster.departed, *roster.present)}
    same = [recorded.pop((host.name, host.endpoint), None) for host in listed]
    unlisted: dict[str, list[RecordedHost]] = {}
    for host in reversed(recorded.values()):
        unlisted.setdefault(host.endpoint, []).append(host)
    were_present, keys = {id(host) for host in roster.present}, pinned_keys(roster)
    present = []
    for entry, old in zip(listed, same, strict=True):
        if old is None and unlisted.get(entry.endpoint):
            old = unlisted[entry.endpoint].pop()
            del recorded[old.name, old.endpoint]
        new = RecordedHost(**vars(entry), key=keys.get(entry.endpoint))
        if old and id(old) in were_present:
            new = replace(new, result=old.result, message=old.message)
        present.append(replace(new, contact=old.contact) if old else new)
    departed = tuple(
        # Whether a run that crashed had reached it can no longer be found out.
        replace(host, contact=Contact.MADE, result=None, message="")
        if id(host) in were_present
        else host
        for host in recorded.values()
        if rules.cleans_up and _needs_clean_up(host, forgotten)
    )
    hosts = (*present, *departed)
    if len(hosts) > 2 * MOST_HOSTS or sum(host.size for host in hosts) > 2 * LARGEST_LIST:
        raise BadHostError(
            f"There is no room to record these hosts beside {len(departed):,} that have left and "
            f"are not cleaned up. List fewer for now, or give some up with {FORGET_HOSTS}."
        )
    removal = roster.removal if departed else None
    return replace(roster, present=tuple(present), departed=departed, removal=removal)


def for_deletion(roster: Roster, listed: Sequence[Host], forgotten: Collection[str]) -> Roster:
    """Only the hosts that need cleaning up. The list can still correct a user or a variable."""
    entries = {(host.name, host.endpoint): vars(host) for host in listed}
    present = tuple(
        replace(host, **entries.get((host.name, host.endpoint), {}))
        for host in roster.present
        if _needs_clean_up(host, forgotten)
    )
    departed = tuple(host for host in roster.departed if _needs_clean_up(host, forgotten))
    return replace(roster, present=present, departed=departed, removal=None)


def by_name(hosts: Sequence[RecordedHost]) -> dict[str, RecordedHost]:
    """As an inventory names them. One that left may have passed its name on to another machine."""
    taken, named = {host.name for host in hosts}, {}
    for host in hosts:
        spare = (f"{host.name}_{n}" for n in itertools.count(2))
        name = host.name if host.name not in named else next(n for n in spare if n not in taken)
        taken.add(name)
        named[name] = host
    return named


def pinned_keys(roster: Roster) -> dict[str, str]:
    hosts = (*roster.departed, *roster.present)
    return {**roster.jump_keys, **{host.endpoint: host.key for host in hosts if host.key}}


def with_keys(roster: Roster, keys: Mapping[str, str]) -> Roster:
    """Pins those that are new. An endpoint that is no host's is the jump host's."""

    def pin(hosts: Sequence[RecordedHost]) -> tuple[RecordedHost, ...]:
        return tuple(replace(host, key=host.key or keys.get(host.endpoint)) for host in hosts)

    endpoints = {host.endpoint for host in (*roster.departed, *roster.present)}
    jump = {endpoint: key for endpoint, key in keys.items() if endpoint not in endpoints}
    return replace(
        roster,
        present=pin(roster.present),
        departed=pin(roster.departed),
        jump_keys=jump or roster.jump_keys,
    )


def _needs_clean_up(host: RecordedHost, forgotten: Collection[str]) -> bool:
    spellings = ("*", host.name, host.address, f"{host.address}:{host.port}")
    return host.contact is not Contact.NEVER and not any(each in forgotten for each in spellings)
