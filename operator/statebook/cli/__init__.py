"""The command line. Commands import what they need when called, so that --help is quick."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from statebook.cli import cluster
from statebook.cli.check import check, schema
from statebook.cli.crds import crds
from statebook.cli.dev import dev
from statebook.cli.explain import explain
from statebook.cli.graph import graph
from statebook.cli.init import init
from statebook.cli.manifests import manifests
from statebook.cli.release import release
from statebook.cli.run import run
from statebook.cli.run_flags import RunCommand
from statebook.errors import StatebookError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(cls=RunCommand)(run)
for command in (init, check, dev, explain, graph, release, crds, manifests, schema):
    app.command()(command)
app.add_typer(cluster.app, name="cluster")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"statebook {version('statebook')}")
        raise typer.Exit


@app.callback()
def _statebook(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Kubernetes operators written as Ansible playbooks, one per lifecycle state.

    Example: statebook init site-operator --group web.example.com --kind Site
    """


def main() -> None:
    try:
        app(prog_name="statebook")
    except StatebookError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
