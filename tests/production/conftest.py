import contextlib

import pytest

from tests.engine.stage import Stage
from tests.faults.relay import Relay
from tests.production.replicas import Replica


@pytest.fixture(scope="module")
def new_stage(cluster, tmp_path_factory):
    return lambda *args, **options: Stage(cluster, tmp_path_factory.mktemp("s"), *args, **options)


@pytest.fixture
def actor(stage, namespace):
    """Each module has a `stage` of its own."""
    return lambda kind, name="one": stage.actor(kind, namespace, name)


@pytest.fixture(scope="module")
def start_replica(cluster, tmp_path_factory):
    """It lasts as long as the module. Without a kubeconfig it gets a `relay` of its own."""

    def start(watches_file, *flags, kubeconfig=None, wait=True, **options):
        relay = None
        if kubeconfig is None:
            kubeconfig = tmp_path_factory.mktemp("relay") / "kubeconfig"
            relay = stack.enter_context(Relay(cluster.control_plane, kubeconfig))
        replica = stack.enter_context(Replica(watches_file, kubeconfig, flags, **options))
        replica.relay = relay
        replica.start(wait)
        cluster.operators.append(replica)
        stack.callback(cluster.operators.remove, replica)
        return replica

    with contextlib.ExitStack() as stack:
        yield start
