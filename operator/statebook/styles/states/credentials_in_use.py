"""Gives one run its connection, vault password and service account."""

import asyncio
from dataclasses import replace
from typing import Any

from statebook.config.watch import Watch
from statebook.control.runner import Identity, Reporting, Runner
from statebook.errors import StatebookError
from statebook.execution.events import Diff, Task, TaskResult, TaskStatus
from statebook.execution.redaction.ordinary import names_in
from statebook.execution.run import Failure, Result, Run
from statebook.execution.vault import unlocked
from statebook.kube.children import ChildSet
from statebook.kube.client.api import Api
from statebook.kube.client.ownership import Owner
from statebook.lifecycle.credentials import NO_CONNECTION_SECRET, WITHOUT_ACCOUNT
from statebook.lifecycle.facts import Facts
from statebook.lifecycle.observation import Observation
from statebook.styles.states.connection_secret import ConnectionWriter
from statebook.styles.states.credentials import NOBODY, RunCredentials


class CredentialsInUse:
    def __init__(
        self,
        api: Api,
        watch: Watch,
        owner: Owner,
        seen: Observation,
        found: RunCredentials,
        children: ChildSet,
        preview: bool,
    ) -> None:
        self._watch, self._found, self._preview = watch, found, preview
        self._connection: ConnectionWriter | None = None
        if found.connection:
            self._connection = ConnectionWriter(
                api, owner, found.connection, children, seen.deleting, preview
            )

    @property
    def inputs(self) -> dict[str, Any]:
        """For the variable `statebook`."""
        if self._connection is None:
            return {}
        return {"connection": self._connection.values, "connection_secret": self._connection.name}

    async def save(self, facts: Facts) -> None:
        if facts.connection:
            if self._connection is None:
                raise StatebookError(NO_CONNECTION_SECRET)
            await self._connection.save(facts.connection)

    async def run(
        self, runner: Runner, run: Run, identity: Identity, reporting: Reporting
    ) -> Result:
        if self._connection:
            run.redactor.public |= names_in(reporting.obj)
            run.redactor.add_entries(self._connection.values.items())
            try:
                await self._connection.open()
            except StatebookError as error:
                return Result(failure=Failure(run.redactor.mask_message(str(error))))
        if (vault := self._watch.vault_password) and (password := self._found.vault_password):
            run = await asyncio.to_thread(unlocked, run, password, vault.files)
        result = await runner.run(run, replace(identity, user=self._found.user), reporting)
        if self._preview and self._connection and (diff := self._connection.unwritten()):
            # No task shows this write, since it is the operator's own.
            task = Task("Store the connection Secret", "")
            run.on_event(Diff(task, "localhost", diff))
            run.on_event(TaskResult(task, "localhost", TaskStatus.CHANGED))
        if result.failure and self._found.user == NOBODY:
            message = f"{WITHOUT_ACCOUNT} {result.failure.message}"
            return replace(result, failure=replace(result.failure, message=message))
        return result
