"""The files of a new project, by their paths in it."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from statebook.config.files.mistakes import quoted
from statebook.config.files.scalars import format_documents
from statebook.config.watches.schema import watches_schema
from statebook.errors import ConfigError
from statebook.scaffold.bundled import GROUPS, copy_of, scenario_files
from statebook.scaffold.examples import example_files, example_names
from statebook.scaffold.names import NewKind

TEMPLATES = Path(__file__).with_name("templates")
SCHEMA_FILE = "watches.schema.json"
MODELINE = f"# yaml-language-server: $schema={SCHEMA_FILE}\n"


def new_project(new: NewKind) -> dict[str, bytes]:
    names = {key: getattr(new, key) for key in ("group", "version", "kind", "singular", "plural")}
    files = dict(_rendered("any", **names)) | dict(_rendered("new", **names))
    return _for_editors(files | scenario_files())


def copyable() -> str:
    """What `--from` takes, for a message."""
    *names, last = *GROUPS, *example_names()
    return f"{', '.join(names)} or {last}"


def copied_project(name: str) -> dict[str, bytes]:
    if name in example_names():
        files = dict(_rendered("any")) | example_files(name)
        readme = files["README.md"].decode()
        return _for_editors(files | dict(_rendered("example", readme=readme)))
    if name not in GROUPS:
        raise ConfigError(f"--from {quoted(name)} is unknown; choose {copyable()}")
    files = dict(_rendered("any")) | dict(_rendered("copy", name=name))
    return _for_editors(files | copy_of(name) | scenario_files())


@cache
def schema_text() -> str:
    return json.dumps(watches_schema(), indent=2) + "\n"


def _for_editors(files: dict[str, bytes]) -> dict[str, bytes]:
    watches = MODELINE.encode() + files["watches.yaml"]
    return files | {"watches.yaml": watches, SCHEMA_FILE: schema_text().encode()}


def _rendered(folder: str, **names: Any) -> Iterator[tuple[str, bytes]]:
    """The brackets are square because the playbooks in the templates are Jinja themselves."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([TEMPLATES / folder, TEMPLATES / "parts"]),
        variable_start_string="[[",
        variable_end_string="]]",
        block_start_string="[%",
        block_end_string="%]",
        comment_start_string="[#",
        comment_end_string="#]",
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["yaml"] = _yaml_text
    for template in environment.list_templates(extensions=["j2"]):
        path = template.removesuffix(".j2").replace("DOT", ".")
        text = environment.get_template(template).render(release=version("statebook"), **names)
        if text:  # a template that this project has no use for comes out empty
            yield path.replace("KIND", names.get("singular", "")), text.encode()


def _yaml_text(text: str) -> str:
    """A kind may well be called On or Null."""
    return format_documents([[text]]).removeprefix("---\n- ").strip()
