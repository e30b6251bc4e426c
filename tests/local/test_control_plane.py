"""The local control plane behaves as a cluster does where operators depend on it."""

import pytest

from statebook.local.control_plane import ControlPlane
from statebook.local.kubelet import READY_ANNOTATION
from statebook.testing import ApiError, condition
from statebook.testing.cluster import Cluster

POD_SPEC = {"containers": [{"name": "main", "image": "none"}]}


def named(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def workload(kind, replicas):
    labels = {"app": kind.lower()}
    template = {"metadata": {"labels": labels}, "spec": POD_SPEC}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return named(kind, "web", "apps/v1", spec=spec)


@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
def test_a_workload_becomes_ready_and_shrinks(cluster, namespace, kind):
    web = cluster.apply(workload(kind, 3), namespace)
    cluster.wait_for(web, lambda live: live["status"]["readyReplicas"] == 3)
    cluster.patch(web, {"spec": {"replicas": 1}}, "scale")
    cluster.wait_until(lambda: len(cluster.list("Pod", namespace)) == 1)


def test_an_autoscaler_raises_a_workload_to_its_minimum(cluster, namespace):
    web = cluster.apply(workload("StatefulSet", 1), namespace)
    target = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 3}
    cluster.apply(named("HorizontalPodAutoscaler", "web", "autoscaling/v2", spec=spec), namespace)
    cluster.wait_for(web, lambda live: live["spec"]["replicas"] == 2)


def test_an_annotation_keeps_a_pod_unready_until_it_is_removed(cluster, namespace):
    pod = named("Pod", "slow", spec={**POD_SPEC, "nodeName": "somewhere"})
    pod["metadata"]["annotations"] = {READY_ANNOTATION: "false"}
    pod = cluster.apply(pod, namespace)
    running = cluster.wait_for(pod, lambda live: live["status"]["phase"] == "Running")
    assert condition(running, "Ready")["status"] == "False"

    cluster.patch(pod, {"metadata": {"annotations": {READY_ANNOTATION: None}}})
    cluster.wait_ready(pod)
    cluster.delete(pod)
    cluster.wait_gone(pod)


def test_a_watch_without_a_resource_version_works_on_a_quiet_kind(cluster, namespace):
    cluster.apply(named("Secret", "quiet"), namespace)
    cluster.apply(named("ConfigMap", "later"), namespace)
    events = cluster.control_plane.api.watch(f"/api/v1/namespaces/{namespace}/secrets", {})
    event, secret = next(events)
    assert (event, secret["metadata"]["name"]) == ("ADDED", "quiet")


def test_a_child_is_collected_with_its_owner(cluster, namespace):
    owner = cluster.apply(named("ConfigMap", "owner"), namespace)
    child = named("ConfigMap", "child")
    child["metadata"]["ownerReferences"] = [
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    ]
    child = cluster.apply(child, namespace)
    cluster.delete(owner)
    cluster.wait_gone(child)


def test_a_deleted_namespace_takes_its_objects(cluster, namespace):
    inside = cluster.apply(named("ConfigMap", "inside"), namespace)
    cluster.delete(named("Namespace", namespace))
    cluster.wait_gone(inside)


def test_a_service_account_has_only_the_rights_it_was_given(cluster, namespace):
    account = cluster.apply(named("ServiceAccount", "reader"), namespace)
    token = cluster.request("POST", f"{cluster.path(account)}/token", {"spec": {}})
    headers = {"Authorization": f"Bearer {token['status']['token']}"}

    def status_of(plural):
        try:
            cluster.request("GET", f"/api/v1/namespaces/{namespace}/{plural}", headers=headers)
        except ApiError as error:
            return error.status
        return 200

    assert status_of("configmaps") == 403
    binding = ("rolebinding", "reader", "--clusterrole=view", f"--namespace={namespace}")
    cluster.kubectl("create", *binding, f"--serviceaccount={namespace}:reader")
    cluster.wait_until(lambda: status_of("configmaps") == 200)
    assert status_of("secrets") == 403


def test_objects_and_the_kubelet_outlast_an_outage_of_the_api_server(servers):
    with ControlPlane() as own:  # the shared one's controllers would take a while to reconnect
        cluster = Cluster(own)
        kept = cluster.apply(named("ConfigMap", "kept"))
        own.stop_api_server()
        with pytest.raises(ApiError, match="no answer"):
            cluster.get(kept)
        own.start_api_server()
        assert cluster.get(kept) == kept
        cluster.wait_ready(cluster.apply(named("Pod", "late", spec=POD_SPEC)))
    assert not own.kubeconfig.parent.exists()
    assert not own.api.answers("/readyz")
