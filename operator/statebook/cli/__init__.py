"""The command line. Commands import what they need when called, so that --help is quick."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from statebook.cli import cluster
from statebook.cli.crds import crds
from statebook.cli.dev import dev
from statebook.cli.run import run
from statebook.errors import StatebookError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(run)
app.command()(dev)
app.command()(crds)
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
    """Kubernetes operators written as Ansible playbooks, one per lifecycle state."""


def main() -> None:
    try:
        app(prog_name="statebook")
    except StatebookError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
