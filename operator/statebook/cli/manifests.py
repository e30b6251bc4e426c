"""`statebook manifests`"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option


def manifests(
    watches_file: Annotated[Path, Option(help="The project's watches.yaml.")] = Path(
        "watches.yaml"
    ),
    image: Annotated[
        str | None, Option(help="Built from the Containerfile. Default: localhost/NAME:dev.")
    ] = None,
    name: Annotated[
        str | None, Option(help="Names the objects. Default: from the first watch.")
    ] = None,
    namespace: Annotated[
        str | None, Option(help="An existing namespace to run in. Default: a new one, NAME.")
    ] = None,
    watch_namespace: Annotated[
        list[str] | None,
        Option(help="Serve only these, comma-separated or repeated. Default: all."),
    ] = None,
    shards: Annotated[int, Option(min=1, max=999, help="Split the objects this many ways.")] = 1,
    replicas: Annotated[
        int | None, Option(min=1, help="Of each shard. Default: 2, or 1 with --shards.")
    ] = None,
) -> None:
    """Print a whole deployment: CRDs, service account, roles, workload and webhooks.

    Example: statebook manifests --image example.com/op:1.0 | kubectl apply --server-side -f -
    """
    from statebook.config.files.scalars import format_documents
    from statebook.config.load import load_project
    from statebook.deploy.installation import Installation, default_name
    from statebook.deploy.manifests import build_manifests
    from statebook.errors import ConfigError
    from statebook.service.options import parse_namespaces

    project = load_project(watches_file)
    watched = parse_namespaces(watch_namespace or [])
    if watch_namespace and not watched:  # an unset shell variable must not widen the roles
        raise ConfigError("--watch-namespace is empty; leave it out to serve all namespaces")
    name = default_name(project) if name is None else name
    install = Installation(
        name=name,
        namespace=name if namespace is None else namespace,
        image=f"localhost/{name}:dev" if image is None else image,
        watched_namespaces=watched,
        shards=shards,
        replicas=replicas or (2 if shards == 1 else 1),
        makes_namespace=namespace is None,
    )
    typer.echo(format_documents(build_manifests(project, install)), nl=False)
    if image is None:
        typer.echo(f"The image is {install.image}; name another with --image.", err=True)
