import functools
import gc

import pytest

pytest_plugins = ["tests.harness.markers", "tests.harness.lanes", "tests.harness.quick_files"]


def pytest_sessionstart():
    gc.disable()


def pytest_collection_finish():
    """What was imported lives to the end. Searching it for garbage costs seconds."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(scope="session")
def amount(pytestconfig):
    """How many seeds or items a bulk test takes: few in `make quick`, and all anywhere else."""
    return lambda full, quick: quick if pytestconfig.option.markexpr == "quick" else full


@pytest.fixture(scope="session", autouse=True)
def command_line_built_once():
    """Typer builds every command's parser on each call, which costs more than most commands do."""
    import typer.main
    import typer.testing

    cached = functools.cache(typer.main.get_command)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", cached)
        patch.setattr(typer.testing, "_get_command", cached, raising=False)
        yield


@pytest.fixture(scope="session")
def new_project(cluster, tmp_path_factory):
    """Makes a `ScriptedProject` and installs its CRDs."""
    from tests.harness.scripted import ScriptedProject

    return lambda *args, **options: ScriptedProject(
        cluster, tmp_path_factory.mktemp("s"), *args, **options
    )


@pytest.fixture(scope="session")
def history_crd(cluster):
    from statebook.history.installation import playbook_run_crd

    return cluster.apply([playbook_run_crd()])


@pytest.fixture
def subject(project, namespace):
    """Names an object of the module's `project` in the test's namespace."""
    return lambda kind, name="one": project.subject(kind, namespace, name)
