import pytest

from tests.webhooks.project import Pools


@pytest.fixture(scope="module")
def install(cluster, tmp_path_factory):
    installed = []

    def install(**keys):
        installed.append(Pools(tmp_path_factory.mktemp("pools"), **keys).install(cluster))
        return installed[-1]

    yield install
    for pools in installed:
        pools.remove()
