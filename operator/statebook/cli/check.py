"""`statebook check` and `statebook schema`"""

from pathlib import Path
from typing import Annotated

import typer

from statebook.errors import ConfigError


def check(
    watches_file: Annotated[
        Path, typer.Option(help="The project's watches.yaml, with crds/ and samples/ beside it.")
    ] = Path("watches.yaml"),
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Also check the installed CRDs and the permissions.")
    ] = False,
    namespace: Annotated[
        list[str] | None,
        typer.Option("--namespace", "-n", help="With --cluster: those watched. Default: all."),
    ] = None,
    user: Annotated[
        str | None,
        typer.Option(
            "--as", help="With --cluster: whose permissions, as system:serviceaccount:NS:NAME."
        ),
    ] = None,
) -> None:
    """Find the mistakes in a project, without running any of it.

    Example: statebook check --cluster
    """
    import asyncio

    from statebook.config.load import load_project
    from statebook.review.project import review
    from statebook.service.options import parse_namespaces

    if (namespace or user) and not cluster:
        raise ConfigError("--namespace and --as are about a cluster; add --cluster")
    namespaces, project = parse_namespaces(namespace or []), load_project(watches_file)
    findings = review(project)
    for finding in findings:
        typer.echo(finding, err=True)
    if cluster:
        from statebook.review.cluster import review_cluster

        for finding in asyncio.run(review_cluster(project, namespaces, user)):
            typer.echo(finding, err=True)
            findings.append(finding)
    if not all(finding.warning for finding in findings):
        raise typer.Exit(ConfigError.exit_status)
    kinds = ", ".join(entry.kind for entry in project.entries)
    typer.echo(f"No mistakes in {kinds}{', but see the warnings' if findings else ''}.")


def schema() -> None:
    """Print the JSON Schema of watches.yaml, for editors.

    Example: statebook schema > watches.schema.json
    """
    from statebook.scaffold.projects import schema_text

    typer.echo(schema_text(), nl=False)
