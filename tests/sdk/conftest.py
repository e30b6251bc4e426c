import pytest

from tests.sdk.sample import Sample


@pytest.fixture(scope="session")
def new_sample(cluster, start_operator, tmp_path_factory):
    return lambda: Sample(cluster, start_operator, tmp_path_factory.mktemp("sdk"))


@pytest.fixture
def subject(sample, namespace):
    """Each module has a `sample` of its own."""
    return lambda kind, name="one": sample.subject(kind, namespace, name)
