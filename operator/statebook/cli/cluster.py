"""`statebook cluster`"""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from statebook.errors import StatebookError

app = typer.Typer(
    help="A local Kubernetes control plane in the background, with no Docker.\n\n"
    "Example: statebook cluster up",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Option(help="Which cluster, if you keep several.")]


@app.command()
def up(name: Name = "default") -> None:
    """Start the cluster, unless it is up. It stays until `statebook cluster down`.

    Example: statebook cluster up
    """
    from statebook.local.background import BackgroundCluster
    from statebook.local.binaries import kubernetes_programs

    cluster = BackgroundCluster(name)
    typer.echo("The cluster is up." if cluster.up() else "The cluster was up already.")
    typer.echo(kubectl_hint(cluster.kubeconfig, kubernetes_programs()["kubectl"]))


@app.command()
def down(name: Name = "default") -> None:
    """Stop the cluster, and discard everything in it.

    Example: statebook cluster down
    """
    from statebook.local.background import BackgroundCluster

    typer.echo("The cluster is down." if BackgroundCluster(name).down() else "No cluster was up.")


@app.command()
def kubeconfig(name: Name = "default") -> None:
    """Print the path of the cluster's kubeconfig.

    Example: export KUBECONFIG=$(statebook cluster kubeconfig)
    """
    from statebook.local.background import BackgroundCluster

    cluster = BackgroundCluster(name)
    if not cluster.is_up():
        flag = "" if name == "default" else f" --name {name}"
        raise StatebookError(f"the cluster is not up: run `statebook cluster up{flag}`")
    typer.echo(cluster.kubeconfig)


def kubectl_hint(kubeconfig: Path, kubectl: Path) -> str:
    lines = ["To use it from a shell:", f"  export KUBECONFIG={shlex.quote(str(kubeconfig))}"]
    if not shutil.which("kubectl"):
        lines.append(f'  export PATH="$PATH":{shlex.quote(str(kubectl.parent))}')
    return "\n".join(lines)
