"""What `statebook manifests` prints, judged by the API server."""

import re
import shutil
import tomllib
from pathlib import Path

import pytest

from statebook.config.load import load_project
from statebook.deploy.scopes import BUILT_IN_GROUPS, cluster_scoped, usual_plural
from statebook.errors import ConfigError
from tests.harness.scripted import BASIC, states
from tests.production.installing import (
    RESTRICTED,
    arguments,
    container,
    manifests,
    of_kind,
    restricted_namespace,
    wait_available,
)

ROOT = Path(__file__).parents[2]
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


def rule(group, resource, *verbs, **more):
    return {"apiGroups": [group], "resources": [resource], "verbs": list(verbs), **more}


@pytest.fixture(scope="module")
def project(new_project):
    permissions = [
        rule("apps", "deployments", "create"),
        rule("apps", "statefulsets/scale", "patch"),
        rule("", "secrets", "update", resourceNames=["only"]),
        rule("", "nodes", "list"),
        rule("scheduling.k8s.io", "priorityclasses", "create"),
    ]
    needs = {"settings": {"kind": "ConfigMap", "name": "settings"}}
    blind = {"watchDependentResources": False, "permissions": [rule("batch", "jobs", "create")]}
    watches = {
        "App": {"states": states(*BASIC), "permissions": permissions, "dependencies": needs},
        "Moved": {"states": states("Initial"), "formerly": {"playbook": "step.yml"}},
        "Wide": {"states": states("Initial"), **blind},
    }
    return new_project(watches, crds={"Wide": {"scope": "Cluster"}})


def may(cluster, objects, verb, resource, namespace="", name=""):
    account = of_kind(objects, "ServiceAccount")[0]["metadata"]
    resource, _, subresource = resource.partition("/")
    plural, _, group = resource.partition(".")
    asked = {"verb": verb, "group": group, "resource": plural, "subresource": subresource}
    spec = {
        "user": f"system:serviceaccount:{account['namespace']}:{account['name']}",
        "resourceAttributes": asked | {"namespace": namespace, "name": name},
    }
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return cluster.request("POST", path, {"spec": spec})["status"]["allowed"]


def test_a_namespaced_install_gets_what_it_needs_and_no_more(project, cluster, namespace):
    home, group = restricted_namespace(cluster, f"{namespace}-op"), project.group
    objects = manifests(project.watches_file, "--namespace", home, "--watch-namespace", namespace)
    assert not of_kind(objects, "Namespace") + of_kind(objects, "Service")
    cluster.apply(objects)
    wait_available(cluster, objects)
    crds = "customresourcedefinitions.apiextensions.k8s.io"
    expected = {
        ("patch", f"apps.{group}/status", namespace): True,
        ("delete", f"apps.{group}", namespace): True,
        ("delete", f"moveds.{group}", namespace): True,
        ("list", f"apps.{group}", "default"): False,
        ("watch", f"wides.{group}"): True,
        ("create", "events", "default"): True,
        ("get", crds, "", f"apps.{group}"): True,
        ("get", crds, "", "other.example.com"): False,
        ("patch", crds, "", f"apps.{group}"): False,
        ("watch", "configmaps", namespace): True,
        ("patch", "configmaps", namespace): False,
        ("watch", "deployments.apps", namespace): True,
        ("patch", "deployments.apps", namespace): True,
        ("delete", "deployments.apps", namespace): True,
        ("delete", "secrets", namespace, "only"): False,
        ("delete", "priorityclasses.scheduling.k8s.io"): False,
        ("create", "deployments.apps", home): False,
        ("get", "statefulsets.apps", namespace): False,
        ("get", "secrets", namespace, "only"): True,
        ("get", "secrets", namespace, "other"): False,
        ("list", "secrets", namespace): False,
        ("patch", "jobs.batch", namespace): True,
        ("watch", "jobs.batch", namespace): False,
        ("list", "nodes"): True,
        ("update", "leases.coordination.k8s.io", home): True,
        ("update", "leases.coordination.k8s.io", namespace): False,
    }
    assert {asked: may(cluster, objects, *asked) for asked in expected} == expected
    assert f"--namespace={namespace}" in arguments(objects)


def test_shards_get_a_deployment_each_in_a_restricted_namespace_of_their_own(project, cluster):
    objects = manifests(project.watches_file, "--shards", "3")
    assert objects[0]["metadata"]["labels"].items() >= RESTRICTED.items()
    cluster.apply(objects)
    wait_available(cluster, objects)
    deployments = of_kind(objects, "Deployment")
    shards = [a for d in deployments for a in container(d)["args"] if a.startswith("--shard")]
    assert shards == ["--shard=0/3", "--shard=1/3", "--shard=2/3"]
    assert len(cluster.list("Pod", objects[0]["metadata"]["name"])) == 3
    assert may(cluster, objects, "list", f"apps.{project.group}")


def test_the_webhooks_lead_through_the_service_to_every_pod():
    objects = manifests(ROOT / "watches.yaml", "--name", "ops")
    [service], [deployment] = of_kind(objects, "Service"), of_kind(objects, "Deployment")
    [port] = service["spec"]["ports"]
    hooks = of_kind(objects, "ValidatingWebhookConfiguration")[0]["webhooks"]
    crds = [crd["spec"] for crd in of_kind(objects, "CustomResourceDefinition")]
    conversions = [crd["conversion"]["webhook"] for crd in crds if "conversion" in crd]
    assert conversions
    for hook in hooks + conversions:
        target = hook["clientConfig"]["service"]
        assert (target["namespace"], target["port"]) == ("ops", port["port"])
        assert target["name"] == service["metadata"]["name"]
    assert f"--webhook-service={service['metadata']['name']}" in arguments(objects)
    assert {"name": port["targetPort"], "containerPort": 9443} in container(deployment)["ports"]
    labels = deployment["spec"]["template"]["metadata"]["labels"]
    assert service["spec"]["selector"].items() <= labels.items()
    assert deployment["spec"]["replicas"] == 2


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--name", "Has.Dots"], "lower-case letters"),
        (["--name", "x" * 49], "at most 48"),
        (["--namespace", "a,b"], "--watch-namespace"),
        (["--watch-namespace", "Team A"], "is no namespace"),
        (["--watch-namespace", ""], "leave it out"),
        (["--image", ""], "must look like"),
    ],
)
def test_a_bad_flag_is_named(project, flags, complaint):
    with pytest.raises(ConfigError, match=complaint):
        manifests(project.watches_file, *flags)


def test_a_kind_without_its_crd_is_named(project, tmp_path):
    shutil.copytree(project.root, tmp_path / "p", ignore=shutil.ignore_patterns("crds"))
    with pytest.raises(ConfigError, match="App is watched, but crds/ has no CRD"):
        manifests(tmp_path / "p/watches.yaml")


def test_an_entry_without_states_may_watch_a_built_in_kind(project, tmp_path):
    shutil.copy(project.root / "step.yml", tmp_path)
    entry = "- {group: networking.k8s.io, version: v1, kind: Ingress, playbook: step.yml}"
    (tmp_path / "watches.yaml").write_text(entry)
    [role] = of_kind(manifests(tmp_path / "watches.yaml"), "ClusterRole")
    assert rule("networking.k8s.io", "ingresses", "get", "list", "watch") in role["rules"]
    assert rule("networking.k8s.io", "ingresses/status", "patch") in role["rules"]


def test_what_is_assumed_of_built_in_kinds_is_what_the_api_server_says(cluster):
    own = {crd["spec"]["group"] for crd in cluster.list("CustomResourceDefinition")}
    outside = cluster_scoped([])
    for root in ("/api", "/apis"):
        for group in cluster.request("GET", root, headers={"Accept": DISCOVERY})["items"]:
            name = group["metadata"].get("name", "")
            for each in group["versions"][0]["resources"] if name not in own else ():
                assert ((name, each["resource"]) in outside) == (each["scope"] == "Cluster"), each
                assert name in BUILT_IN_GROUPS
                assert usual_plural(each["responseKind"]["kind"]) == each["resource"]


def test_the_image_gets_the_whole_bundled_project_and_a_numeric_user(tmp_path):
    text = (ROOT / "Containerfile").read_text()
    allowed = re.findall(r"^!(\S+?)/?$", (ROOT / ".containerignore").read_text(), re.MULTILINE)
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    assert set(wheel["targets"]["wheel"]["force-include"]) <= set(allowed)
    for source, target in re.findall(r"^COPY (\S+) (\S+)$", text.split("\nFROM ")[-1], re.M):
        assert source in allowed
        copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
        copy(ROOT / source, tmp_path / target)
    copied, original = (load_project(root / "watches.yaml") for root in (tmp_path, ROOT))
    assert [w.revision for w in copied.watches] == [w.revision for w in original.watches]
    assert re.search(r"^USER [1-9][0-9]*", text, re.MULTILINE)
