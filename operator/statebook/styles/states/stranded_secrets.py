"""Frees the connection Secret of an object whose own finalizer someone has removed by force.

Nothing else would take our finalizer off that Secret, and its namespace could never be deleted.
"""

import asyncio
import logging

from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Ref
from statebook.styles.states.connection_secret import Connection, free_all

log = logging.getLogger(__name__)


class StrandedSecrets:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._kept: dict[Ref, tuple[Owner, tuple[str, ...]]] = {}
        self._forgotten = asyncio.Queue[tuple[Owner, tuple[str, ...]]]()

    def note(self, owner: Owner, connection: Connection | None) -> None:
        if connection and connection.keep and connection.names:
            self._kept[owner.ref] = owner, connection.names

    def leave(self, ref: Ref) -> None:
        """A release frees them itself. One that is there later has been restored from a backup."""
        self._kept.pop(ref, None)

    def forget(self, ref: Ref) -> None:
        """The object may have gone, or only have passed to another replica."""
        if kept := self._kept.pop(ref, None):
            self._forgotten.put_nowait(kept)

    async def work(self) -> None:
        while True:
            owner, names = await self._forgotten.get()
            try:
                if await self._api.get(owner.ref) is None:
                    await free_all(self._api, owner, names)
            except ApiError as error:
                log.warning(
                    "The connection Secret of %s may keep a finalizer: %s", owner.ref, error
                )
