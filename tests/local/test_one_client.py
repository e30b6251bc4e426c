"""The test kit and the modules share one client."""

import subprocess
import sys

import pytest

from statebook.errors import StatebookError
from tests.sync.plugins import plugin
from tests.sync.project import config_map

AWKWARD = "\U0001f600 \x7f \x85 \u2028 \ufeff é"


def test_any_text_survives_an_apply_by_the_test_kit(cluster, namespace):
    stored = cluster.apply(config_map("a") | {"data": {"text": AWKWARD}}, namespace)
    assert stored["data"] == {"text": AWKWARD}


def test_any_text_survives_an_apply_to_a_remote_cluster(control_plane, namespace):
    access = plugin("module_utils.cluster_access")
    remote = access.remote_cluster(control_plane.kubeconfig.read_text())
    path = remote.resource("v1", "ConfigMap").path(namespace, "a")
    stored = remote.apply(path, config_map("a") | {"data": {"text": AWKWARD}}, None)
    assert stored["data"] == {"text": AWKWARD}


def test_a_kind_is_found_by_name_group_or_version(cluster):
    assert cluster.resource("Event").path() == "/api/v1/events"
    assert cluster.resource("Event.events.k8s.io").path("a") == (
        "/apis/events.k8s.io/v1/namespaces/a/events"
    )
    scaler = cluster.resource("HorizontalPodAutoscaler")
    assert (scaler.group, scaler.version, scaler.namespaced) == ("autoscaling", "v2", True)
    assert cluster.resource(scaler.kind, "autoscaling/v1").path(name="a b") == (
        "/apis/autoscaling/v1/namespaces/default/horizontalpodautoscalers/a%20b"
    )
    for kind, version in [("Pod.apps", None), ("Pod", "v2"), ("Pod", "a b/v1"), ("Scale", None)]:
        with pytest.raises(StatebookError, match="has no kind"):
            cluster.resource(kind, version)


def test_modules_import_neither_statebook_nor_the_kubernetes_package(programs):
    collections = plugin("modules").__path__[0].partition("ansible_collections")[0]
    script = (
        f"import sys; sys.path.append({collections!r})\n"
        "from ansible_collections.statebook.core.plugins.modules import "
        "scaler_step, sync_children, vidra_objects\n"
        "print(sorted({'statebook', 'kubernetes'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
