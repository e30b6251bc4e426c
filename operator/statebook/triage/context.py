"""The project and the cluster that a person's command is about."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from statebook.config.load import load_project
from statebook.config.watch import Project
from statebook.kube.client.api import Api, ApiError, connect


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
        raise error.with_advice() from None
