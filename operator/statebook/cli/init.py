"""`statebook init`"""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from statebook.errors import ConfigError


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Created if it does not exist.")],
    group: Annotated[
        str | None, typer.Option(help="The API group: a domain of yours, such as web.example.com.")
    ] = None,
    kind: Annotated[str | None, typer.Option(help="The kind of object, such as Site.")] = None,
    bundled: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="NAME",
            help="Copy database, sync or scaler instead, or an example such as hosts.",
        ),
    ] = None,
) -> None:
    """Start a project that works as it is. No file is ever overwritten.

    Example: statebook init site-operator --group web.example.com --kind Site
    """
    from statebook.scaffold.names import NewKind
    from statebook.scaffold.projects import copied_project, copyable, new_project
    from statebook.scaffold.writing import write_files

    if bundled and (group or kind):
        raise ConfigError("--from copies an operator with its own names; omit --group and --kind")
    if bundled is not None:
        files = copied_project(bundled)
    elif group and kind:
        files = new_project(NewKind(group, kind))
    else:
        example = ["statebook", "init", str(folder), "--group", group or "web.example.com"]
        raise ConfigError(
            "a new project needs --group and --kind, as in: "
            f"{shlex.join([*example, '--kind', kind or 'Site'])}\n"
            f"To copy a bundled operator or an example instead, pass --from {copyable()}."
        )
    kept = write_files(folder, files)
    typer.echo(f"Wrote {len(files) - len(kept)} files in {folder}.")
    if kept:
        typer.echo(f"Kept your {' and '.join(kept)}.")
    steps = [] if folder.resolve() == Path.cwd() else [f"cd {shlex.quote(str(folder))}"]
    # The README knows which servers the project's samples need.
    command = re.search(r"^statebook dev[^#\n]*", files["README.md"].decode(), re.MULTILINE)
    steps += [command[0].strip() if command else "statebook dev"]
    typer.echo("\n  ".join(["To run it on a local cluster:", *steps]))
