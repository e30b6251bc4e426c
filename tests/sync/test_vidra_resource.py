"""A VidraResource in its own cluster: applying, drift, rights and refusals."""

import json

import pytest

from statebook.testing import ApiError, condition
from tests.harness.objects import annotate, core
from tests.sync.project import ROOT, binding, config_map, manifest, resource, wait_message

HELD = {"finalizers": ["example.com/hold"]}
RETAINED = {"statebook.dev/retain": "true"}


@pytest.fixture
def apply(cluster, tenant):
    def apply(*objects, name="app", **spec):
        spec.setdefault("manifest", manifest(*objects))
        return cluster.apply(resource("VidraResource", name, **spec), tenant)

    return apply


@pytest.fixture
def names(cluster, tenant):
    return lambda: {found["metadata"]["name"] for found in cluster.list("ConfigMap", tenant)}


def listed(obj):
    return [entry["name"] for entry in obj["status"]["managedResources"]]


def definition(group):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    versions = [
        {"name": v, "served": True, "storage": v == "v1", "schema": {"openAPIV3Schema": schema}}
        for v in ("v1", "v2")
    ]
    names = {"kind": "Widget", "plural": "widgets"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions},
    }


@pytest.mark.long
def test_namespaces_and_crds_come_first_and_go_last(cluster, tenant, apply):
    group, home = f"{tenant}.example.com", f"{tenant}-new"
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w", **HELD}}
    rest = (config_map("first"), definition(group), config_map("second"), core("Namespace", home))
    made = apply(widget, *rest, destination={"namespace": home})
    app = cluster.wait_ready(made)
    assert listed(app) == [home, f"widgets.{group}", "first", "second", "w"]
    assert not [event for event in cluster.events(app) if event["reason"] == "Failed"]

    live = cluster.get(f"Widget.{group}", "w", home)
    moved = widget | {"apiVersion": f"{group}/v2"}
    app = cluster.wait_ready(apply(moved, *rest, destination={"namespace": home}))
    entry = {"group": group, "kind": "Widget", "namespace": home, "name": "w"}
    assert app["status"]["managedResources"][4:] == [entry]
    assert "deletionTimestamp" not in cluster.get(live)["metadata"]

    cluster.delete(app)
    wait_message(cluster, app, f"Waiting for Widget {home}/w to go")
    assert cluster.get("ConfigMap", "second", home)
    cluster.patch(live, {"metadata": {"finalizers": None}})
    cluster.wait_for(app, lambda now: listed(now) == [home])
    assert cluster.get(definition(group)) is None
    cluster.wait_gone(app)
    assert cluster.get("Namespace", home) is None


def test_deletion_runs_backwards_and_spares_what_is_retained(cluster, tenant, apply, names):
    home = f"{tenant}-data"
    kept = [config_map("kept", annotations=RETAINED, namespace=where) for where in (tenant, home)]
    app = cluster.wait_ready(apply(*map(config_map, "abc"), *kept, core("Namespace", home)))
    path = f"/api/v1/namespaces/{tenant}/configmaps"
    since = cluster.request("GET", path)["metadata"]["resourceVersion"]
    cluster.delete(app)
    cluster.wait_gone(app)
    events = cluster.control_plane.api.watch(path, {"resourceVersion": since, "timeoutSeconds": 1})
    assert [obj["metadata"]["name"] for event, obj in events if event == "DELETED"] == list("cba")
    assert "ownerReferences" not in cluster.get(kept[0])["metadata"]
    assert cluster.get("Namespace", home)["status"]["phase"] == "Active"


def test_an_orphaned_inventory_stays_and_a_namesake_carries_on(cluster, tenant, apply, wait_text):
    app = cluster.wait_ready(apply(config_map("a")))
    cluster.delete(annotate(cluster, app, "deletion-policy", "orphan"))
    cluster.wait_gone(app)
    left = cluster.get("ConfigMap", "a", tenant)["metadata"]
    assert "ownerReferences" not in left
    apply(config_map("a", "two"))
    assert wait_text("a", "two")["metadata"]["uid"] == left["uid"]


def test_yaml_json_lists_and_exports_mix_in_one_manifest(cluster, tenant, apply, names):
    stale = {"uid": "0", "resourceVersion": "7", "creationTimestamp": None}
    stale["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "0"}]
    items = {"apiVersion": "v1", "kind": "List", "items": [config_map("export", **stale)]}
    text = (
        "\ufeff# made\r\n---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: plain}\r\n"
        "data: {day: 2024-01-01, jinja: '{{ 6 * 7 }}'}\r\n---\n---\n"
    ) + json.dumps(items, indent="\t")
    cluster.wait_ready(apply(manifest=text))
    assert names() == {"plain", "export"}
    data = cluster.get("ConfigMap", "plain", tenant)["data"]
    assert data == {"day": "2024-01-01", "jinja": "{{ 6 * 7 }}"}


def test_a_manifest_that_does_not_parse_applies_and_prunes_nothing(cluster, apply, names):
    cluster.wait_ready(apply(config_map("old")))
    broken = manifest(config_map("new")) + "---\nkind: ConfigMap\n\tdata: {}\n"
    app = wait_message(cluster, apply(manifest=broken), "document 2, line 9")
    assert condition(app, "Stalled")
    twice = apply(config_map("new"), config_map("new"), config_map("new", "two"))
    app = wait_message(cluster, twice, "and differently in document 3")
    assert (names(), listed(app)) == ({"old"}, ["old"])


def test_the_inventory_is_written_before_its_objects_exist(cluster, tenant, apply):
    made = apply(config_map("a"))
    cluster.wait_ready(made)
    first = next(v for v in cluster.history(made) if v.get("status", {}).get("managedResources"))
    versions = [
        o["metadata"]["resourceVersion"] for o in (first, cluster.list("ConfigMap", tenant)[0])
    ]
    assert int(versions[0]) < int(versions[1])  # one etcd, so one sequence


def test_what_leaves_is_pruned_unless_retained_or_prune_is_off(cluster, tenant, apply, names):
    cluster.wait_ready(apply(*map(config_map, ("stays", "goes", "retained", "spared"))))
    annotate(cluster, config_map("retained", namespace=tenant), "retain", "true")
    app = cluster.wait_ready(apply(config_map("stays"), config_map("spared")))
    assert (names(), listed(app)) == ({"stays", "retained", "spared"}, ["stays", "spared"])
    app = cluster.wait_ready(apply(config_map("stays"), prune=False))
    assert listed(app) == ["stays"]
    for name in ("retained", "spared"):
        assert "ownerReferences" not in cluster.get("ConfigMap", name, tenant)["metadata"]


def test_a_prune_that_has_to_wait_spares_the_namespace_of_what_is_retained(
    cluster, tenant, apply, run_again
):
    home = f"{tenant}-data"
    kept = config_map("kept", annotations=RETAINED, namespace=home)
    cluster.wait_ready(apply(core("Namespace", home), kept, config_map("slow", **HELD)))
    app = cluster.wait_ready(apply(manifest=""))
    cluster.patch(config_map("slow", namespace=tenant), {"metadata": {"finalizers": None}})
    assert listed(run_again(app)) == []
    assert cluster.get("Namespace", home)["status"]["phase"] == "Active"
    assert cluster.get(kept)


def test_its_own_namespace_can_be_handed_over_and_is_never_deleted(cluster, tenant, apply):
    home = core("Namespace", tenant)
    mark = {"annotations": {"sync.statebook.dev/managed-by": f"{tenant}/app"}}
    cluster.patch(home, {"metadata": mark})
    app = cluster.wait_ready(apply(home))
    assert listed(app) == [tenant]
    cluster.delete(app)
    cluster.wait_gone(app)
    assert cluster.get(home)["status"]["phase"] == "Active"


def test_nothing_is_pruned_while_a_successor_fails(cluster, apply, names):
    cluster.wait_ready(apply(config_map("old")))
    unknown = {"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "g"}}
    app = apply(config_map("wrong", 1), unknown, config_map("fine"))
    app = wait_message(cluster, app, "no kind Gadget in example.com/v1")
    assert "expected string" in condition(app, "Ready")["message"]
    assert (names(), listed(app)) == ({"old", "fine"}, ["old", "fine"])


def test_a_failed_prune_stays_listed_and_is_retried(cluster, tenant, apply, names):
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "patch"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": [rule]}
    role = cluster.apply(role | {"metadata": {"name": tenant}})
    cluster.apply(binding(tenant, tenant, "writer", everywhere=False), tenant)
    writer = {"serviceAccountName": "writer"}
    cluster.wait_ready(apply(config_map("a"), config_map("b"), destination=writer))
    app = wait_message(cluster, apply(config_map("a"), destination=writer), "cannot remove")
    assert sorted(listed(app)) == ["a", "b"]
    cluster.patch(role, {"rules": [rule | {"verbs": ["*"]}]})
    assert (listed(cluster.wait_ready(app)), names()) == (["a"], {"a"})


def test_it_can_do_only_what_its_service_account_can(cluster, tenant, apply, names):
    other = cluster.create(core("Namespace", f"{tenant}-other"))["metadata"]["name"]
    cluster.apply(binding(other, account="editor"))  # a namesake, which must lend no rights
    secret = cluster.apply(core("Secret", "theirs", stringData={"key": "private"}), other)
    cluster.apply(binding(tenant, "edit", "editor", everywhere=False), tenant)
    objects = (core("Secret", "theirs"), config_map("mine", namespace=tenant), binding("all"))
    app = apply(*objects, destination={"serviceAccountName": "editor", "namespace": other})
    app = wait_message(cluster, app, f'User "system:serviceaccount:{tenant}:editor" cannot get')
    assert (names(), listed(app)) == ({"mine"}, ["mine"])
    assert (cluster.get(secret), cluster.get(binding("all"))) == (secret, None)


def test_deleting_the_namespace_is_not_held_up_by_the_rights_that_go_with_it(
    operator, cluster, namespace
):
    *grants, app = cluster.apply(ROOT / "samples/vidraresource.yaml", namespace)
    cluster.wait_ready(app)
    assert cluster.get("ConfigMap", "greeting", namespace)["data"] == {"text": "hello"}
    cluster.patch(cluster.get("ConfigMap", "greeting", namespace), {"metadata": HELD})
    cluster.delete(grants[-1])
    cluster.delete(core("Namespace", namespace))
    cluster.wait_gone(app)
    cluster.patch(config_map("greeting", namespace=namespace), {"metadata": {"finalizers": None}})


def test_the_sample_can_be_deleted_with_its_service_account(operator, cluster, namespace):
    *grants, app = cluster.apply(ROOT / "samples/vidraresource.yaml", namespace)
    assert (app["spec"]["interval"], app["spec"]["prune"]) == ("10m", True)
    cluster.wait_ready(app)
    for obj in (*grants, app):
        cluster.delete(obj)
    cluster.wait_gone(app)
    cluster.wait_gone(config_map("greeting", namespace=namespace))


def test_deletion_without_the_account_strands_nothing(cluster, tenant, apply):
    far = cluster.create(core("Namespace", f"{tenant}-far"))["metadata"]["name"]
    grant = cluster.apply(binding(tenant, "edit", "gone", everywhere=False), far)
    app = apply(config_map("a"), destination={"serviceAccountName": "gone", "namespace": far})
    cluster.wait_ready(app)
    cluster.delete(grant)
    cluster.delete(app)
    assert listed(wait_message(cluster, app, f"cannot remove ConfigMap {far}/a")) == ["a"]


def test_what_someone_else_manages_is_never_taken_over_or_pruned(cluster, tenant, apply, names):
    by_hand = cluster.apply(config_map("by-hand", "theirs"), tenant)
    cluster.wait_ready(apply(config_map("shared", "theirs"), name="first"))
    shared = cluster.get("ConfigMap", "shared", tenant)
    app = apply(*map(config_map, ("by-hand", "shared", "mine", "given")))
    app = wait_message(cluster, app, f"managed by the VidraResource {tenant}/first")
    assert f"Conflict: ConfigMap {tenant}/by-hand" in condition(app, "Ready")["message"]
    assert listed(app) == ["mine", "given"]
    edited = cluster.patch(config_map("mine", namespace=tenant), {"data": {"text": "edited"}})
    cluster.wait_for(edited, lambda live: live["data"]["text"] == "one")

    mark = {"annotations": {"sync.statebook.dev/managed-by": "some/other"}}
    given = cluster.patch(config_map("given", namespace=tenant), {"metadata": mark})
    cluster.wait_ready(apply(manifest=""))
    assert names() == {"by-hand", "shared", "given"}
    assert (cluster.get(by_hand), cluster.get(shared)) == (by_hand, shared)
    assert "ownerReferences" not in cluster.get(given)["metadata"]


def test_drift_in_config_maps_and_secrets_is_repaired_at_once(cluster, tenant, apply, wait_text):
    secret = core("Secret", "s", tenant, stringData={"a": "1", "b": "2"})
    cluster.wait_ready(apply(config_map("a"), secret))
    edited = cluster.patch(wait_text("a", "one"), {"data": {"text": "edited", "added": "theirs"}})
    assert wait_text("a", "one")["data"]["added"] == "theirs"
    cluster.delete(edited)
    cluster.patch(secret, {"stringData": {"a": "edited"}})
    wait_text("a", "one")
    cluster.wait_for(secret, lambda live: live["data"]["a"] == "MQ==")
    cluster.wait_ready(apply(secret | {"stringData": {"a": "1"}}))
    assert cluster.get(secret)["data"] == {"a": "MQ=="}


def test_an_autoscaler_keeps_the_replicas_and_kubectl_does_not(cluster, tenant, apply, run_again):
    labels, pod = {"app": "web"}, {"containers": [{"name": "web", "image": "web"}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    target = {"apiVersion": "apps/v1", "kind": "Deployment"}
    web = target | {"metadata": {"name": "web", "namespace": tenant}, "spec": spec}
    app = cluster.wait_ready(apply(web))
    cluster.kubectl("scale", "deployment/web", "--replicas=0", "-n", tenant)
    cluster.wait_for(web, lambda live: live["spec"]["replicas"] == 1)
    bounds = {"scaleTargetRef": target | {"name": "web"}, "minReplicas": 2, "maxReplicas": 2}
    autoscaler = {"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "spec": bounds}
    autoscaler = cluster.apply(autoscaler | {"metadata": {"name": "web"}}, tenant)
    scaled = cluster.wait_for(web, lambda live: live["spec"]["replicas"] == 2)
    run_again(app)
    assert cluster.get(web)["metadata"]["generation"] == scaled["metadata"]["generation"]
    cluster.delete(autoscaler)


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"manifest": "#" * (2**20 + 1)}, "1048576 bytes"),
        ({"manifest": "#" + "\u00e9" * 2**19}, "1048576 bytes"),
        ({"interval": "1d"}, "must be a duration"),
        ({"interval": "0s"}, "must be a duration"),
        ({"destination": {"serviceAccountName": "a:b"}}, "serviceAccountName"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(apply, spec, complaint):
    with pytest.raises(ApiError, match=complaint):
        apply(**spec)


def test_a_manifest_at_the_limit_is_applied(cluster, tenant):
    text = manifest(config_map("big", "x" * 1_000_000))
    app = resource("VidraResource", "app", manifest=text.ljust(2**20, "#"))
    cluster.wait_ready(cluster.apply(app, tenant))
    assert len(cluster.get("ConfigMap", "big", tenant)["data"]["text"]) == 1_000_000
