import pytest

from statebook.history.installation import playbook_run_crd


@pytest.fixture(scope="session")
def history_crd(cluster):
    return cluster.apply([playbook_run_crd()])
