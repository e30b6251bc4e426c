"""A field is another controller's for as long as that controller is there."""

import base64

import pytest

from tests.sync.applying import workload
from tests.sync.project import config_map

IGNORE = "sync.statebook.dev/ignore"


def autoscaler(least=1, most=9):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "web"},
        "spec": {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most},
    }


def replicas(applier):
    return applier.get(workload())["spec"]["replicas"]


@pytest.mark.parametrize("in_manifest", [True, False])
def test_the_count_stays_when_it_gives_way_to_an_autoscaler(cluster, applier, in_manifest):
    applier.ok(workload(replicas=4))
    if not in_manifest:
        cluster.apply(applier.placed(autoscaler()))
    for _ in range(2):
        applier.ok(workload(), *[autoscaler()] * in_manifest)
        assert replicas(applier) == 4
    cluster.delete(applier.placed(autoscaler()))
    applier.ok(workload())
    assert replicas(applier) == 1


@pytest.mark.parametrize("in_manifest", [True, False])
def test_the_count_is_taken_back_when_the_autoscaler_has_gone(cluster, applier, in_manifest):
    web, scaler = workload(replicas=1), autoscaler(2, 2)
    applier.ok(web, *[scaler] * in_manifest)
    if not in_manifest:
        cluster.apply(applier.placed(scaler))
    cluster.wait_for(applier.placed(web), lambda live: live["spec"]["replicas"] == 2)
    applier.ok(web, *[scaler] * in_manifest)
    assert replicas(applier) == 2
    if not in_manifest:
        cluster.delete(applier.placed(scaler))
    applier.ok(web)
    assert replicas(applier) == 1


def test_an_autoscaler_of_an_unknown_kind_keeps_the_count(cluster, applier):
    applier.ok(workload(replicas=1))
    cluster.patch(applier.placed(workload()), {"spec": {"replicas": 2}}, "scale")
    applier.ok(workload(replicas=1))
    assert replicas(applier) == 2


def test_an_autoscaler_may_scale_to_zero(cluster, applier):
    applier.ok(workload(replicas=1), autoscaler())
    cluster.patch(applier.placed(workload()), {"spec": {"replicas": 0}}, "scale")
    applier.ok(workload(replicas=1), autoscaler())
    assert replicas(applier) == 0


def test_aggregated_rules_are_left_alone_until_the_aggregation_ends(cluster, applier, namespace):
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    labels = {"part-of": namespace}
    part = head | {"metadata": {"name": f"{namespace}-part", "labels": labels}, "rules": rules}
    plain = head | {"metadata": {"name": namespace}, "rules": []}
    whole = plain | {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]}}
    applier.ok(part, whole)
    filled = cluster.wait_for(whole, lambda live: live["rules"] == rules)
    applier.ok(part, whole)
    assert all(version["rules"] == rules for version in cluster.history(filled)[1:])
    applier.ok(part, plain)
    assert not cluster.get(plain)["rules"]


@pytest.mark.parametrize("placeholder", ["", "Cg=="])
def test_an_injected_certificate_stays(cluster, applier, namespace, placeholder):
    def hooks(bundle):
        client = {"url": "https://127.0.0.1/unused", "caBundle": bundle}
        hook = {"name": "a.example.com", "clientConfig": client, "sideEffects": "None"}
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": namespace},
            "webhooks": [hook | {"admissionReviewVersions": ["v1"]}],
        }

    def bundle():
        return cluster.get(hooks(""))["webhooks"][0]["clientConfig"]["caBundle"]

    injected, stated = (base64.b64encode(b"-----BEGIN " + w).decode() for w in (b"A", b"B"))
    applier.ok(hooks(placeholder))
    cluster.patch(hooks(""), {"webhooks": hooks(injected)["webhooks"]})
    applier.ok(hooks(placeholder))
    assert bundle() == injected
    applier.ok(hooks(stated))
    assert bundle() == stated
    applier.ok()


@pytest.mark.parametrize("paths", ["data.text", "/data/text, /data/absent", "/data"])
def test_an_ignored_field_is_set_once_and_taken_back_without_the_annotation(
    cluster, applier, paths
):
    shared = config_map("a", annotations={IGNORE: paths})
    applier.ok(shared)
    applier.ok(shared | {"data": {"text": "two"}})
    assert applier.get(shared)["data"] == {"text": "one"}
    cluster.patch(applier.get(shared), {"data": {"text": "theirs"}})
    applier.ok(shared)
    assert applier.get(shared)["data"] == {"text": "theirs"}
    applier.ok(config_map("a"))
    assert applier.get(shared)["data"] == {"text": "one"}


@pytest.mark.parametrize("item", ["0", "web", "*"])
def test_an_ignored_path_finds_its_item_in_a_list_that_has_grown(cluster, applier, item):
    web = workload(replicas=0, notes={IGNORE: f"/spec/template/spec/containers/{item}/image"})
    applier.ok(web)
    containers = [{"name": "sidecar", "image": "sidecar"}, {"name": "web", "image": "web:2"}]
    cluster.patch(applier.get(web), {"spec": {"template": {"spec": {"containers": containers}}}})
    applier.ok(web)
    found = applier.get(web)["spec"]["template"]["spec"]["containers"]
    assert [container["image"] for container in found] == ["sidecar", "web:2"]


@pytest.mark.parametrize("path", ["data..text", "/", "/metadata", "spec.containers[0]"])
def test_a_path_that_cannot_be_ignored_is_named(applier, path):
    assert f'"{path}"' in applier(config_map("a", annotations={IGNORE: path}))["msg"]
    assert applier.get(config_map("a")) is None
