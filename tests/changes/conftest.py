import pytest

from tests.changes.controlled import Controlled


@pytest.fixture
def subject(project, namespace):
    return lambda kind, name="one": Controlled(project, kind, namespace, name)
