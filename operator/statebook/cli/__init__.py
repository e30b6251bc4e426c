"""The command line. Commands import what they need when called, so that --help is quick."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from statebook.cli import cluster
from statebook.cli.check import check, schema
from statebook.cli.cluster_flags import after_the_command
from statebook.cli.crds import crds
from statebook.cli.dev import dev
from statebook.cli.explain import explain
from statebook.cli.graph import graph
from statebook.cli.init import init
from statebook.cli.manifests import manifests
from statebook.cli.plans import approve, plan
from statebook.cli.release import release
from statebook.cli.run import run
from statebook.cli.run_flags import RunCommand
from statebook.cli.runs import cancel, logs, reconcile, runs
from statebook.errors import StatebookError
from statebook.history.text import printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(cls=RunCommand)(run)
for command in (init, check, dev, explain, graph, release, crds, manifests, schema):
    app.command()(command)
for about_runs in (runs, logs, reconcile, cancel):
    app.command(rich_help_panel="Runs")(about_runs)
for about_plans in (plan, approve):
    app.command(rich_help_panel="Plans")(about_plans)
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


def main(name: str = "statebook") -> None:
    try:
        app(after_the_command(sys.argv[1:]), prog_name=name)
    except StatebookError as error:
        # It may quote an object's status, which must not steer the terminal.
        print(printable(str(error), 1_000_000), file=sys.stderr)
        sys.exit(error.exit_status)


def kubectl_plugin() -> None:
    """kubectl runs a program called kubectl-statebook for `kubectl statebook`."""
    main("kubectl statebook")
