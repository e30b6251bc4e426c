"""Finds which of a project's own modules and plugins its playbooks use."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from statebook.config.ansible.layout import Layout, files_under
from statebook.config.files.documents import read_text
from statebook.errors import ConfigError

_PLUGIN_TYPES = ("action", "filter", "lookup", "test")
_FOLDERS = ("library", "module_utils", *(f"{kind}_plugins" for kind in _PLUGIN_TYPES))
_JINJA_USE = re.compile(r"""(?:\||\bis (?:not )?|\(\s*['"])\s*([\w.]+)""")
_IMPORT = re.compile(r"^ *(?:from|import) (?:[^(\n]*\([^)]*|.*)", re.MULTILINE)


class Plugins:
    """A plugin counts once something names it: a task, a filter or another plugin's import."""

    def __init__(self, layout: Layout) -> None:
        self.names: set[str] = set()
        self._layout = layout
        self._provided: dict[Path, dict[Path, set[str]]] = {}
        """By folder and plugin. `used` is asked again whenever more names are known."""
        self._folders = {
            path
            for kind in _FOLDERS
            for path in layout.configured(kind)
            if path.is_relative_to(layout.root)
        }

    def look_beside(self, base: Path) -> None:
        self._folders.update(base / kind for kind in _FOLDERS)

    def scan_jinja(self, text: str) -> None:
        self.names.update(_JINJA_USE.findall(text))

    def scan_python(self, text: str) -> None:
        self.names.update(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))

    def used(self) -> Iterator[Path]:
        collections = filter(None, map(self._layout.collection, self.names))
        names = {name.rpartition(".")[2] for name in self.names}
        for folder in self._folders | {collection / "plugins" for collection in collections}:
            if folder not in self._provided:
                self._provided[folder] = {path: _provided(path) for path in files_under(folder)}
            yield from (path for path, its in self._provided[folder].items() if names & its)


def _provided(plugin: Path) -> set[str]:
    """Filters and tests go by the keys of a table in their file, not by the file's name."""
    names = {plugin.parent.name if plugin.stem == "__init__" else plugin.stem}
    if plugin.parent.name.removesuffix("_plugins") in ("filter", "test"):
        with suppress(ConfigError):
            names.update(re.findall(r"""['"](\w+)['"]\s*:""", read_text(plugin)))
    return names
