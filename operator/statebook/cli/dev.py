"""`statebook dev`"""

import contextlib
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from statebook.cli.cluster import kubectl_hint
from statebook.errors import ConfigError, StatebookError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
FIRST_SSH_PORT = 2201
"""Fixed, so that samples can name the servers."""


def dev(
    run_flags: Annotated[
        list[str] | None, typer.Argument(help="After --, more flags for `statebook run`.")
    ] = None,
    watches_file: Annotated[
        Path, typer.Option(help="The project's watches.yaml, with crds/ and samples/ beside it.")
    ] = Path("watches.yaml"),
    postgres: Annotated[
        bool,
        typer.Option(
            "--postgres", help="Also run PostgreSQL, with its login in the Secret `postgres`."
        ),
    ] = False,
    sshd: Annotated[
        int,
        typer.Option(
            min=0,
            max=250,
            metavar="COUNT",
            help="Also run so many SSH servers, with their login in the Secret `ssh`.",
        ),
    ] = 0,
    become: Annotated[
        bool, typer.Option("--become", help="Let playbooks become root on those SSH servers.")
    ] = False,
) -> None:
    """Run the project and its samples on a throw-away local cluster, and reload on edits.

    Example: statebook dev --postgres -- --executor cold
    """
    if become and not sshd:
        raise ConfigError("--become is for SSH servers; also pass --sshd COUNT")
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt_once)
    with contextlib.suppress(KeyboardInterrupt):
        _develop(watches_file, run_flags or [], postgres, sshd, become)
    typer.echo("Stopped. The cluster and everything in it are gone.")


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C must not cut the clean-up short."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _develop(
    watches_file: Path, run_flags: list[str], postgres: bool, sshd: int, become: bool
) -> None:
    from statebook.cli.dev_view import View, rows
    from statebook.config.crds import completed_crds, crd_folder, crd_of
    from statebook.config.load import load_project
    from statebook.local.client import Client
    from statebook.local.control_plane import ControlPlane
    from statebook.local.kustomize import path_for
    from statebook.local.operator import Operator
    from statebook.local.postgres import Postgres
    from statebook.local.reloader import Reloader
    from statebook.local.sshd import SshServers

    project = load_project(watches_file)  # a mistake should not have to wait for a cluster
    crds = completed_crds(project)
    if missing := [w.kind for w in project.watches if not crd_of(crds, w.group, w.kind)]:
        fix = f"put it in {crd_folder(project)}, beside watches.yaml"
        raise ConfigError(f"no CRD for {', '.join(missing)}; {fix}")
    env = {}
    try:
        env["PATH"] = path_for(project)
    except StatebookError as error:
        typer.echo(f"Going on without Kustomize: {error}", err=True)
    with contextlib.ExitStack() as stack:
        if sshd:
            machines = stack.enter_context(SshServers(sshd, become=become, port=FIRST_SSH_PORT))
        typer.echo("Starting a local cluster.")
        cluster = stack.enter_context(ControlPlane())
        client = Client(cluster)
        if postgres:
            client.apply(stack.enter_context(Postgres()).secret())
            typer.echo("PostgreSQL is up. Its address and login are in the Secret `postgres`.")
        if sshd:
            client.apply(machines.secret())
            typer.echo(f"SSH is up. The Secret `ssh` has the key of the user {machines.user}.")
            for one in machines:
                files = one.home.parent if become else one.home
                typer.echo(f"  {one.name} is {one.address}, port {one.port}, with files in {files}")
        operator = stack.enter_context(Operator(watches_file, cluster.kubeconfig, run_flags, env))
        hint = kubectl_hint(cluster.kubeconfig, cluster.kubectl_path)
        view = stack.enter_context(View(f"{hint}\nEdits are reloaded. Ctrl-C stops and cleans up."))
        reloader = Reloader(client, operator, view.say)
        reloader.start()
        while True:
            reloader.poll()
            view.show(rows(client, reloader.project.watches if reloader.project else ()))
            time.sleep(0.5)
