"""The same manifests, in the same order, leave the same object as with the real `kubectl apply`."""

import pytest

from tests.harness.objects import core
from tests.sync.applying import MANAGED_BY, definition, workload
from tests.sync.project import config_map, manifest

A, B = ({"name": name, "value": name.lower()} for name in "AB")
PROBED = {"env": [A, B], "livenessProbe": {"httpGet": {"port": 80}}}
SOURCE = {"name": "v", "configMap": {"name": "settings"}}


def web(**options):
    return workload(replicas=0, **options)


def service(**spec):
    return core("Service", "web", spec={"ports": [{"port": 80}], **spec})


def text(obj):
    return obj if isinstance(obj, str) else manifest(obj)


def content(live):
    for allocated in ("clusterIP", "clusterIPs"):
        live.get("spec", {}).pop(allocated, None)
    for port in live.get("spec", {}).get("ports", ()):
        port["nodePort"] = "nodePort" in port
    return live["metadata"].get("labels"), live.get("spec"), live.get("data")


@pytest.fixture
def twin(cluster, namespace):
    """The namespace in which kubectl does it all."""
    return cluster.create(core("Namespace", f"{namespace}-twin"))["metadata"]["name"]


HISTORIES = {
    "a default strategy becomes Recreate": [web(), web(strategy={"type": "Recreate"}), web()],
    "a defaulted volume gets a source": [
        web(pod={"volumes": [{"name": "v"}]}),
        web(pod={"volumes": [SOURCE]}),
    ],
    "a probe with defaults leaves": [web(container=PROBED), web(container={"env": [B]})],
    "a node port leaves": [service(type="NodePort"), service()],
    "nulls": [config_map("web", labels={"a": None, "b": "b"}) | {"data": {"a": None, "b": ""}}],
    "a label appears twice": [
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n"
        "  labels: {app: first, tier: web, app: last}\ndata: {a: b}\n"
    ],
}


@pytest.mark.parametrize("history", HISTORIES.values(), ids=HISTORIES)
def test_each_version_gives_what_kubectl_gives(cluster, applier, namespace, twin, history):
    for version in history:
        cluster.kubectl("apply", "-n", twin, "-f-", input=text(version))
        kind = applier.ok(manifest=text(version))["status"]["managedResources"][0]["kind"]
        ours, theirs = (cluster.get(kind, "web", where) for where in (namespace, twin))
        assert content(ours) == content(theirs)


@pytest.mark.parametrize(
    "made_by",
    [
        "apply",
        *(pytest.param(how, marks=pytest.mark.long) for how in ("apply --server-side", "create")),
    ],
)
@pytest.mark.parametrize("at_once", [False, True], ids=["later", "at once"])
def test_a_field_leaves_an_object_that_was_handed_over(
    cluster, applier, namespace, twin, made_by, at_once
):
    before, after = web(container=PROBED), web(container={"env": [B]})
    for where in (namespace, twin):
        cluster.kubectl(*made_by.split(), "-n", where, "-f-", input=text(before))
        by_hand = {"labels": {"by": "hand"}, "annotations": {MANAGED_BY: f"{namespace}/app"}}
        cluster.patch(cluster.get("Deployment", "web", where), {"metadata": by_hand})
    side = ["--server-side"] if "server" in made_by else []
    for version in [after] if at_once else [before, after]:
        cluster.kubectl("apply", *side, "-n", twin, "-f-", input=text(version))
        applier.ok(version)
    assert content(applier.get(after)) == content(cluster.get("Deployment", "web", twin))
    assert not applier.ok(after)["changed"]


def test_a_custom_resource_loses_refused_nulls_but_keeps_its_lists(
    cluster, applier, namespace, twin
):
    group = f"{namespace}.example.com"
    kind = definition(group)
    schema = kind["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    typed = {"unset": {"type": "string"}, "values": {"type": "object"}}
    schema["properties"] = {"spec": schema | {"properties": typed}}
    cluster.apply(kind)
    spec = {"image": "web", "env": [A, A], "unset": None, "values": None}
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w"}}
    cluster.kubectl("apply", "-n", twin, "-f-", input=text(widget | {"spec": spec}))
    for _ in range(2):
        applier.ok(widget | {"spec": spec})
        assert applier.get(widget)["spec"] == cluster.get(f"Widget.{group}", "w", twin)["spec"]


def test_a_null_that_is_already_stored_stays(cluster, applier, namespace):
    obj = config_map("a", None, annotations={MANAGED_BY: f"{namespace}/app"})
    as_sent = {"fieldManager": "statebook-sync"}, {"Content-Type": "application/apply-patch+yaml"}
    cluster.request("PATCH", cluster.path(applier.placed(obj)), obj, *as_sent)
    assert not applier.ok(obj)["changed"]
    assert applier.get(obj)["data"] == {"text": ""}


def test_of_a_variable_that_is_set_twice_the_last_counts(applier):
    again = A | {"value": "last"}
    applier.ok(web(container={"env": [A, B, again], "ports": [{"containerPort": 80}] * 2}))
    assert applier.get(web())["spec"]["template"]["spec"]["containers"][0]["env"] == [B, again]
    builds_on_it = A | {"value": "$(A):more"}
    assert "duplicate entries" in applier(web(container={"env": [A, builds_on_it]}))["msg"]
