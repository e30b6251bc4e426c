import contextlib

import pytest

from tests.faults.relay import Relay
from tests.production.replicas import Replica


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
