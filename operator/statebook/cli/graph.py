"""`statebook graph`"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from statebook.errors import ConfigError


def graph(
    kind: Annotated[
        str | None, typer.Argument(help="Needed if the project has several with states.")
    ] = None,
    language: Annotated[
        Literal["mermaid", "dot"], typer.Option("--format", help="DOT is for Graphviz.")
    ] = "mermaid",
    watches_file: Annotated[Path, typer.Option(help="The project's watches.yaml.")] = Path(
        "watches.yaml"
    ),
) -> None:
    """Print the states that a kind's objects can go through, as a diagram.

    Example: statebook graph Database --format dot | dot -Tsvg > database.svg
    """
    from statebook.config.files.mistakes import hint, quoted
    from statebook.config.load import load_project
    from statebook.review.graph import as_dot, as_mermaid

    watches = load_project(watches_file).watches
    kinds = [watch.kind for watch in watches]
    names = [f"{w.kind}.{w.group}" if kinds.count(w.kind) > 1 else w.kind for w in watches]
    if not watches:
        raise ConfigError("no entry in the watches file has `states`, so there is nothing to draw")
    if kind is None and len(watches) > 1:
        raise ConfigError(f"name the kind to draw: {', '.join(names)}")
    for name, watch in zip(names, watches, strict=True):
        if kind is None or kind.lower() in (name.lower(), f"{watch.kind.lower()}.{watch.group}"):
            typer.echo((as_dot if language == "dot" else as_mermaid)(watch.kind, watch.rules))
            return
    raise ConfigError(f"no kind {quoted(kind)} has states here{hint(str(kind), names)}")
