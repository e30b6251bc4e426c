"""The project and the cluster that a person's command is about."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from statebook.config.load import load_project
from statebook.config.watch import Project
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError, connect

_FIXES = {
    0: "Check that it is up, and that KUBECONFIG names the right one.",
    401: "The cluster refuses these credentials. Renew those in KUBECONFIG.",
}


def project_at_hand(watches_file: Path | None) -> Project | None:
    """Whoever looks after a cluster need not have the operator's source."""
    path = watches_file or Path("watches.yaml")
    return load_project(path) if watches_file or path.exists() else None


@asynccontextmanager
async def cluster_at_hand() -> AsyncIterator[Api]:
    try:
        async with connect() as api:
            yield api
    except ApiError as error:
        raise StatebookError(f"{error}\n{_FIXES.get(error.status, '')}".strip()) from None
