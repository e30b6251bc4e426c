import pytest

from tests.engine.stage import Stage


@pytest.fixture(scope="session")
def new_stage(cluster, tmp_path_factory):
    return lambda *args, **options: Stage(cluster, tmp_path_factory.mktemp("s"), *args, **options)


@pytest.fixture
def actor(stage, namespace):
    """Each module has a `stage` of its own."""
    return lambda kind, name="one": stage.actor(kind, namespace, name)
