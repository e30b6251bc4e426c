"""How a command names an object in a cluster, spelt as for kubectl."""

from pathlib import Path
from typing import Annotated

import typer

Target = Annotated[list[str], typer.Argument(metavar="KIND/NAME", help="As for kubectl.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="Default: that of the kubeconfig.")
]
Context = Annotated[str | None, typer.Option(help="Default: the kubeconfig's current one.")]
Kubeconfig = Annotated[Path | None, typer.Option(help="Default: KUBECONFIG, or ~/.kube/config.")]

_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig")


def after_the_command(words: list[str]) -> list[str]:
    """kubectl takes these flags anywhere, so people put them before the command too."""
    count = 0
    while count < len(words) and words[count].startswith(_FLAGS):
        count += 2 if words[count] in _FLAGS else 1
    return [*words[count : count + 1], *words[:count], *words[count + 1 :]]
