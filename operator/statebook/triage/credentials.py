"""Describes an object's service account and connection Secret to a person. No value is shown."""

from collections.abc import Iterator

from statebook.config.watch import Watch
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner
from statebook.lifecycle.observation import Observation
from statebook.styles.states.credentials import RunCredentials, read_credentials


async def credential_lines(api: Api, watch: Watch, owner: Owner, seen: Observation) -> list[str]:
    if not (watch.connection_secret or watch.service_account):
        return []
    if owner.ref.namespace is None:
        return ["not checked: they are in the operator's namespace"]
    try:
        return list(_lines(await read_credentials(api, watch, owner, seen, {}, may_write=False)))
    except ApiError as error:
        return [f"not checked: {error}"]


def _lines(found: RunCredentials) -> Iterator[str]:
    if found.user:
        yield f"runs act as {found.user}"
    if (connection := found.connection) and connection.names:
        keys = ", ".join(sorted(connection.data))
        yield f"connection Secret {connection.names[-1]}, with {keys or 'nothing yet'}"
    elif connection and not found.missing:
        yield "no connection Secret is named"
    yield from (each.message for each in found.missing)
