import logging
from types import SimpleNamespace

import pytest
import yaml

from statebook.deploy.installation import Installation
from statebook.deploy.manifests import build_manifests
from statebook.deploy.rbac import as_rules
from statebook.errors import ConfigError, StatebookError
from statebook.kube.client.discovery import Served
from statebook.kube.resources import Resource
from statebook.service.permissions import for_webhooks
from statebook.styles.preflight import Located
from statebook.webhooks.manifests import webhook_configuration
from statebook.webhooks.options import Service, WebhookOptions
from tests.harness.ports import reserved_port
from tests.webhooks.project import GUARDS, Pools, version

NEW_REGION = {"spec": {"region": "us"}}


@pytest.fixture(scope="module")
def pools(install):
    return install(guards=GUARDS, conversions=[])


def webhook_rules(pools, **options):
    served = Served("Pool", Resource(f"{pools.group}/v1", "pools"), True, frozenset())
    entries = [Located(watch, served, {}) for watch in pools.project.watches]
    needed = list(for_webhooks(entries, pools.options(**options)))
    return SimpleNamespace(
        cluster=as_rules(each for each in needed if not each.namespace),
        namespace=as_rules(each for each in needed if each.namespace),
    )


def test_a_dead_webhook_blocks_only_changes_to_guarded_fields(pools, cluster):
    with pools.serving():
        pools.wait_guarded()
    pool = pools.create({"region": "eu", "pool": {"size": 1}}, "Created")

    assert "failed calling webhook" in pools.refusal(pool, NEW_REGION)
    assert "failed calling webhook" in pools.refusal(pool, {"spec": {"replicas": 2}}, "scale")
    cluster.patch(pool, {"spec": {"replicas": 1}}, "scale")
    cluster.patch(pool, {"spec": {"note": "x"}, "metadata": {"finalizers": ["example.com/f"]}})
    cluster.delete(pool)
    pools.move(pool, "Deleted")
    cluster.patch(pool, {"metadata": {"finalizers": None}})
    assert cluster.get(pool) is None


def test_disabling_admission_says_so_and_withdraws_an_earlier_registration(pools, cluster, caplog):
    with pools.serving():
        pool = pools.wait_guarded()
    with caplog.at_level(logging.WARNING), pools.serving(admission=False):
        assert pools.configuration() is None
        cluster.wait_until(lambda: not pools.refusal(pool, NEW_REGION))
    assert "guards are off" in caplog.text


def test_a_lost_registration_is_repaired(pools, cluster):
    with pools.serving(check_interval=0.1):
        cluster.delete(pools.configuration())
        cluster.patch(pools.crd, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        cluster.wait_for(pools.crd, lambda crd: crd["spec"]["conversion"]["webhook"])
        cluster.wait_until(pools.configuration)


def test_only_watched_namespaces_are_guarded(pools, cluster, namespace):
    elsewhere = pools.create({"region": "eu"}, namespace=namespace)
    with pools.serving(watched_namespaces=("default",)):
        pools.wait_guarded()
        assert not pools.refusal(elsewhere, NEW_REGION)


def test_a_service_takes_the_place_of_a_url(install, cluster):
    pools = install(guards=GUARDS, conversions=[])
    with pools.serving():
        pass
    with pools.serving(service=Service("pools", "default")):
        hooks = pools.configuration()["webhooks"]
        hooks.append(cluster.get(pools.crd)["spec"]["conversion"]["webhook"])
    clients = [hook["clientConfig"] for hook in hooks]
    assert [c["service"]["path"] for c in clients] == ["/validate", "/validate", "/convert"]
    assert all(client.keys() == {"service", "caBundle"} for client in clients)


def test_the_listed_rules_are_enough_and_a_missing_one_is_named(install, cluster, tmp_path):
    pools = install(guards=GUARDS, conversions=[])
    metadata = {"name": pools.name}
    account = cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    token = cluster.request("POST", f"{cluster.path(account)}/token", {"spec": {}})
    config = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token["status"]["token"]}
    (kubeconfig := tmp_path / "kubeconfig").write_text(yaml.dump(config))
    refused = pytest.raises(StatebookError, match=r"cannot get .*customresourcedefinitions.*grant")
    with refused, pools.serving(kubeconfig):
        pass

    rules = webhook_rules(pools)
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": metadata}
    subjects = [{"kind": "ServiceAccount", "namespace": "default", **metadata}]
    for kind, granted in (("ClusterRole", rules.cluster), ("Role", rules.namespace)):
        cluster.apply({**rbac, "kind": kind, "rules": granted})
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, **metadata}
        cluster.apply({**rbac, "kind": f"{kind}Binding", "roleRef": role, "subjects": subjects})
    review = {
        "user": f"system:serviceaccount:default:{pools.name}",
        "resourceAttributes": {"verb": "create", "resource": "secrets", "namespace": "default"},
    }
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    cluster.wait_until(
        lambda: cluster.request("POST", reviews, {"spec": review})["status"]["allowed"]
    )
    with pools.serving(kubeconfig):
        pools.wait_guarded()


def test_without_guards_or_conversions_nothing_is_served_or_written(cluster, tmp_path):
    pools = Pools(tmp_path)
    pools.cluster = cluster
    with pools.serving():
        assert (pools.configuration(), pools.secret()) == (None, None)
    rules = webhook_rules(pools)
    assert rules.cluster == rules.namespace == []


def test_with_admission_disabled_the_rules_still_allow_withdrawing_it(tmp_path):
    pools = Pools(tmp_path, guards=GUARDS)
    [rule] = webhook_rules(pools, admission=False).cluster
    assert (rule["resources"], rule["verbs"]) == (["validatingwebhookconfigurations"], ["delete"])


def test_a_port_in_use_is_reported_with_the_flag(pools):
    with reserved_port() as port, pools.serving(bind_address=("127.0.0.1", port)):
        refused = pytest.raises(StatebookError, match=r"in use.*--webhook-bind-address")
        with refused, pools.serving(bind_address=("127.0.0.1", port)):
            pass


def test_scale_is_registered_only_if_a_guard_covers_what_it_writes(tmp_path_factory):
    def resources(field):
        pools = Pools(tmp_path_factory.mktemp("p"), guards=[{"fields": field, "immutable": True}])
        configuration = webhook_configuration(pools.project, [pools.crd], pools.options())
        return [hook["rules"][0]["resources"][0] for hook in configuration["webhooks"]]

    assert resources("spec.replicas") == ["pools"]
    assert resources("spec") == resources("spec.pool.size") == ["pools", "pools/scale"]


def test_a_guard_on_a_field_that_the_crd_lacks_is_refused(tmp_path):
    closed = {"type": "object", "properties": {"region": {"type": "string"}}}
    guards = [{"fields": ["spec.regoin"], "immutable": True}]
    pools = Pools(tmp_path, [version("v1", spec=closed)], guards=guards)
    with pytest.raises(ConfigError, match=r"guard on spec\.regoin, but its CRD has no such field"):
        webhook_configuration(pools.project, [pools.crd], pools.options())


def test_a_version_without_conversions_is_refused(tmp_path):
    pools = Pools(tmp_path, [version("v1"), version("v2", storage=False)], conversions=[])
    with pytest.raises(ConfigError, match="no conversion leads from it to v1"):
        build_manifests(pools.project, Installation("pools", "default", "image"))


@pytest.mark.parametrize(
    "url", ["", "http://a", "a:9443", "https://a:x", "https://a?b", "https://["]
)
def test_a_url_that_the_api_server_would_refuse_is_refused_first(url):
    with pytest.raises(ConfigError, match="must look like https://HOST:PORT"):
        WebhookOptions("pools", url=url)
