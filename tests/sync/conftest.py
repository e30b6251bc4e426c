import os
import secrets
import ssl

import pytest

from statebook.local.binaries import KUSTOMIZE, installed
from statebook.local.credentials import Credentials
from tests.harness.objects import annotate
from tests.harness.project import QUICK_RETRIES
from tests.sync.applying import applier, sync_kinds  # noqa: F401
from tests.sync.git_server import GitServer
from tests.sync.infrahub import Infrahub
from tests.sync.project import abandon, binding, config_map, install


@pytest.fixture(scope="module")
def operator(cluster, start_operator, tmp_path_factory):
    return start_operator(install(cluster, tmp_path_factory.mktemp("project")), QUICK_RETRIES)


@pytest.fixture
def tenant(operator, cluster, namespace):
    """A namespace whose default service account may do anything."""
    grant = cluster.apply(binding(namespace))
    yield namespace
    abandon(cluster, namespace)
    cluster.delete(grant)


@pytest.fixture
def run_again(cluster):
    """Asks for one more run, and returns the object once that has ended."""

    def run_again(obj):
        annotate(cluster, obj, "reconcile-at", request := secrets.token_hex(4))
        return cluster.wait_for(obj, lambda live: live["status"]["statebook"]["request"] == request)

    return run_again


@pytest.fixture
def wait_text(cluster, namespace):
    """Waits until the ConfigMap of that name holds the text."""

    def wait_text(name, text, namespace=namespace):
        wanted = config_map(name, namespace=namespace)
        return cluster.wait_for(wanted, lambda live: live["data"]["text"] == text)

    return wait_text


@pytest.fixture
def infrahub(servers):
    with Infrahub() as server:
        yield server


@pytest.fixture
def git(servers):
    with GitServer() as server:
        yield server


@pytest.fixture(scope="module")
def kustomize(programs):
    """Puts it on PATH, also for an operator that starts afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(installed(KUSTOMIZE) / "bin"), prepend=os.pathsep)
        yield


@pytest.fixture
def tls(tmp_path, servers):
    """A server's context, and the certificate that a client has to trust."""
    files, context = Credentials.create(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(files.certificate, files.key)
    return context, files.certificate.read_text()
