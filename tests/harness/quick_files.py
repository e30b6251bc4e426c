"""Under `-m quick`, leaves out the files that had no quick test and have not changed since.

Most files have none, and importing them takes longer than hundreds of tests do. Markers follow
from fixtures, so an edit of any conftest.py or other shared module makes every file count again.
"""

import hashlib
import re
from pathlib import Path

import pytest

KEY = "statebook/files-without-quick-tests"
IMPORTS_A_TEST_FILE = re.compile(rb"^\s*(from|import) .*\btest_", re.MULTILINE)


def pytest_configure(config):
    named_files = config.args_source == pytest.Config.ArgsSource.ARGS
    if config.option.markexpr != "quick" or named_files or not hasattr(config, "cache"):
        return
    if not config.option.lf:  # which collects only a part of each file
        config.pluginmanager.register(QuickFiles(config))


class QuickFiles:
    def __init__(self, config):
        self.cache, self.shared, self.has_quick = config.cache, hashlib.sha256(), {}
        modules = sorted(path for arg in config.args for path in Path(arg).resolve().rglob("*.py"))
        self.files = [path for path in modules if path.name.startswith("test_")]
        plugin = Path(config.pluginmanager.get_plugin("statebook").__file__)
        for path in [plugin, *(path for path in modules if not path.name.startswith("test_"))]:
            self.shared.update(bytes(path) + path.read_bytes())
        known = self.cache.get(KEY, {})
        self.stamps = {path: self.stamp(path) for path in self.files}
        self.left_out = {
            path for path, stamp in self.stamps.items() if stamp and known.get(str(path)) == stamp
        }
        wanted = {each for path in set(self.files) - self.left_out for each in path.parents}
        self.folders_left_out = {path.parent for path in self.left_out} - wanted

    def stamp(self, path):
        """None for a file whose fixtures may come from another test file."""
        source, digest = path.read_bytes(), self.shared.copy()
        digest.update(source)
        return None if IMPORTS_A_TEST_FILE.search(source) else digest.hexdigest()

    def pytest_ignore_collect(self, collection_path):
        return collection_path in self.left_out or collection_path in self.folders_left_out or None

    @pytest.hookimpl(trylast=True)
    def pytest_itemcollected(self, item):
        quick = bool(item.get_closest_marker("quick"))
        self.has_quick[item.path] = self.has_quick.get(item.path) or quick

    def pytest_collection_modifyitems(self):
        """Not called after an interruption, when a file may have been collected in part."""
        without = self.left_out | {path for path, quick in self.has_quick.items() if not quick}
        self.cache.set(KEY, {str(path): self.stamps.get(path) for path in without})
