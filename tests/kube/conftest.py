from types import SimpleNamespace

import pytest

from statebook.kube.children import ChildSet
from statebook.kube.client.api import connect
from statebook.kube.client.ownership import Owner
from statebook.kube.proxy.server import serve_proxy
from statebook.kube.resources import CONFIG_MAPS, Ref
from tests.harness.objects import core
from tests.kube.proxied import admitted


@pytest.fixture
async def setting(control_plane, cluster, namespace):
    parent = cluster.create(core("ConfigMap", "parent", namespace))
    async with connect(control_plane.kubeconfig) as api, serve_proxy(api) as proxy:
        owner = Owner.of(Ref.of(CONFIG_MAPS, parent), parent)
        yield SimpleNamespace(api=api, proxy=proxy, owner=owner, children=ChildSet())


@pytest.fixture
async def run(setting):
    async with admitted(setting) as run:
        yield run


@pytest.fixture
def maps(namespace):
    return CONFIG_MAPS.path(namespace)
