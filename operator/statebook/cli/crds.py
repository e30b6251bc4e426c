"""`statebook crds`"""

from pathlib import Path
from typing import Annotated

import typer

from statebook.errors import ConfigError


def crds(
    watches_file: Annotated[
        Path, typer.Option(help="The project's watches.yaml. CRDs are read from crds/ beside it.")
    ] = Path("watches.yaml"),
) -> None:
    """Print the project's CRDs, completed with Statebook's status schema and columns.

    If a watch has `history`, the PlaybookRun CRD follows them.

    Example: statebook crds | kubectl apply --server-side -f -
    """
    from statebook.config.files.mistakes import shown
    from statebook.config.files.scalars import format_documents
    from statebook.config.load import load_project
    from statebook.history.installation import crds_to_install

    project = load_project(watches_file)
    if not (completed := crds_to_install(project)):
        raise ConfigError(
            f"no CRD found; put the project's CRDs in {shown(project.root / 'crds')}/"
        )
    typer.echo(format_documents(completed), nl=False)
