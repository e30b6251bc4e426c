"""Splits the suite into two lanes of about equal length, one for each of `make test`'s workers.

Tests in a worker share a control plane. With fixed lanes each test has the same predecessors in
every run, so a failure that depends on them can be repeated.
"""

from pathlib import Path

import pytest

SECOND_LANE = {"execution", "faults", "local", "production", "sdk", "sync"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.pluginmanager.hasplugin("xdist"):
        for item in items:
            folder = item.path.relative_to(Path(__file__).parent).parts[0]
            item.add_marker(pytest.mark.xdist_group("b" if folder in SECOND_LANE else "a"))
