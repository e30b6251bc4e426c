"""A VidraResource whose destination is a second control plane."""

import base64
import ssl

import pytest
import yaml

from statebook.local.control_plane import ControlPlane
from statebook.testing import ApiError, condition
from statebook.testing.cluster import Cluster
from tests.harness.objects import core
from tests.sync.loopback import Loopback, Reply
from tests.sync.plugins import Failure, Refusal, plugin
from tests.sync.project import config_map, manifest, resource, wait_message


@pytest.fixture(scope="module")
def remote(servers):
    with ControlPlane() as control_plane:
        yield Cluster(control_plane)


@pytest.fixture
def point_at(cluster, tenant):
    """Puts a cluster's kubeconfig in the Secret `remote`."""

    def point_at(target, **user):
        config = yaml.safe_load(target.control_plane.kubeconfig.read_text())
        config["users"][0]["user"] |= user
        secret = core("Secret", "remote", stringData={"kubeconfig": yaml.safe_dump(config)})
        return cluster.apply(secret, tenant)

    return point_at


@pytest.fixture
def apply(cluster, tenant):
    def apply(*objects, **spec):
        text = manifest(core("Namespace", f"{tenant}-far"), *objects)
        destination = {"namespace": f"{tenant}-far", "kubeconfigSecretRef": {"name": "remote"}}
        app = resource("VidraResource", "app", manifest=text, destination=destination, **spec)
        return cluster.apply(app, tenant)

    return apply


def test_it_applies_repairs_each_interval_prunes_and_deletes(
    cluster, remote, tenant, point_at, apply
):
    point_at(remote)
    app = cluster.wait_ready(apply(config_map("a"), config_map("b"), interval="2s"))
    assert app["status"]["cluster"]["server"] == remote.control_plane.url
    assert cluster.get("Namespace", f"{tenant}-far") is None
    a = remote.patch(config_map("a", namespace=f"{tenant}-far"), {"data": {"text": "edited"}})
    remote.wait_for(a, lambda live: live["data"]["text"] == "one")
    cluster.wait_ready(apply(config_map("a")))
    assert remote.get("ConfigMap", "b", f"{tenant}-far") is None
    cluster.delete(app)
    remote.wait_gone(a)
    cluster.wait_gone(app)
    assert remote.get("Namespace", f"{tenant}-far") is None


def test_the_cluster_cannot_change_under_the_objects(cluster, remote, tenant, point_at, apply):
    secret = point_at(remote)
    app = cluster.wait_ready(apply(config_map("a")))
    with pytest.raises(ApiError, match="would stay in the old cluster"):
        cluster.patch(app, {"spec": {"destination": None}})

    point_at(cluster)
    assert condition(wait_message(cluster, app, "now another cluster"), "Stalled")
    assert cluster.get("Namespace", f"{tenant}-far") is None
    cluster.delete(app)
    cluster.wait_for(
        app,
        lambda live: (
            condition(live, "State")["reason"] == "DeletionRequested" and condition(live, "Stalled")
        ),
    )
    cluster.delete(secret)
    wait_message(cluster, app, 'Waiting for the Secret "remote"')
    a = remote.get("ConfigMap", "a", f"{tenant}-far")
    point_at(remote)
    remote.wait_gone(a)


def test_an_exec_plugin_is_refused_and_blocks_no_deletion(
    cluster, remote, point_at, apply, tmp_path
):
    point_at(remote, exec={"command": "touch", "args": [str(tmp_path / "ran")]})
    app = wait_message(cluster, apply(), 'refused because of "exec"')
    assert condition(app, "Stalled")
    cluster.delete(app)
    cluster.wait_gone(app)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("section", "key", "value", "complaint"),
    [
        ("user", "tokenFile", "token", "tokenFile"),
        ("user", "client-key", "key.pem", "client-key"),
        ("user", "client-certificate", "cert.pem", "client-certificate"),
        ("user", "auth-provider", {"name": "oidc"}, "auth-provider"),
        ("user", "token", "two\nlines", "one line"),
        ("user", "client-certificate-data", "bm8=", "no pair"),
        ("cluster", "certificate-authority", "ca.pem", "certificate-authority"),
        ("cluster", "certificate-authority-data", "bm8=", "not a certificate"),
        ("cluster", "server", "cluster.example.com", "must be https://"),
    ],
)
def test_a_kubeconfig_must_stand_alone(remote, section, key, value, complaint):
    config = yaml.safe_load(remote.control_plane.kubeconfig.read_text())
    config[f"{section}s"][0][section][key] = value
    with pytest.raises(Refusal, match=complaint):
        plugin("module_utils.cluster_access").remote_cluster(yaml.safe_dump(config))


def test_a_cluster_is_known_by_its_uid_at_another_address(remote):
    reach = plugin("module_utils.manifest_destination").reach
    text = remote.control_plane.kubeconfig.read_text()
    app = resource("VidraResource", "app", destination={"kubeconfigSecretRef": {"name": "remote"}})
    app["metadata"]["namespace"] = "default"
    first = reach(app, {"kubeconfig": text}).identity
    app["status"] = {"managedResources": [{"kind": "ConfigMap", "name": "a"}], "cluster": first}
    moved = reach(app, {"kubeconfig": text.replace("127.0.0.1", "localhost")}).identity
    assert moved == {
        "uid": first["uid"],
        "server": first["server"].replace("127.0.0.1", "localhost"),
    }


def test_a_kubeconfigs_certificates_and_tls_settings_are_used(tls, tmp_path):
    context, certificate = tls
    context.load_verify_locations(cadata=certificate)
    context.verify_mode = ssl.CERT_REQUIRED
    pem, key = (
        base64.b64encode(text.encode()).decode()
        for text in (certificate, (tmp_path / "server.key").read_text())
    )

    def ask(cluster):
        user = {"client-certificate-data": pem, "client-key-data": key}
        config = {
            "clusters": [{"name": "c", "cluster": {"server": server.url} | cluster}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "only", "context": {"cluster": "c", "user": "u"}}],
        }
        return plugin("module_utils.cluster_access").remote_cluster(yaml.dump(config)).get("/")

    with Loopback(context) as server:
        server.interfere = lambda _: Reply(200, {"let": "in"})
        trusted = {"certificate-authority-data": pem}
        assert ask(trusted) == ask({"insecure-skip-tls-verify": True}) == {"let": "in"}
        for cluster in ({}, trusted | {"tls-server-name": "other.example.com"}):
            with pytest.raises(Failure, match="certificate verify failed"):
                ask(cluster)
