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


@pytest.fixture(scope="session")
def new_project(cluster, tmp_path_factory):
    """Makes a `ScriptedProject` and installs its CRDs."""
    from tests.harness.scripted import ScriptedProject

    return lambda *args, **options: ScriptedProject(
        cluster, tmp_path_factory.mktemp("s"), *args, **options
    )


@pytest.fixture
def subject(project, namespace):
    """Names an object of the module's `project` in the test's namespace."""
    return lambda kind, name="one": project.subject(kind, namespace, name)


# Former names, until the last test that uses them has moved.
@pytest.fixture(scope="session")
def new_stage(new_project):
    return new_project


@pytest.fixture
def actor(stage, namespace):
    return lambda kind, name="one": stage.subject(kind, namespace, name)
