"""`statebook explain`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from statebook.cli.cluster_flags import Context, Kubeconfig, Namespace, Target

WatchesFile = Annotated[
    Path | None, typer.Option(help="The operator's. Default: watches.yaml, if there is one.")
]


def explain(
    target: Target,
    namespace: Namespace = None,
    watches_file: WatchesFile = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Say why an object is in its state, what failed, and when it runs next.

    Example: statebook explain database/shop --namespace team-a
    """
    import asyncio

    from statebook.kube.client.api import cluster_at_hand
    from statebook.triage import explain as explaining
    from statebook.triage.context import project_at_hand
    from statebook.triage.targets import find_kind, find_object, split_target

    word, name = split_target(target)
    project = project_at_hand(watches_file)

    async def report() -> str:
        async with cluster_at_hand(kubeconfig, context) as api:
            kind = await find_kind(api, word, project)
            obj = await find_object(api, kind, namespace, name)
            return await explaining.explain(api, kind, obj, time.time())

    typer.echo(asyncio.run(report()))
