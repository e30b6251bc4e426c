"""Generated manifests, as a user gets them and as the cluster sees them."""

import json

import yaml
from typer.testing import CliRunner

from statebook.cli import app
from tests.harness.objects import core

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def manifests(watches_file, *flags):
    command = ["manifests", "--watches-file", str(watches_file), "--image", "example.com/op:1"]
    result = CliRunner().invoke(app, [*command, *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(yaml.load_all(result.stdout, yaml.CSafeLoader))


def of_kind(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind]


def container(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]


def arguments(objects):
    """Those of the first Deployment, but for its ports, which are every interface's in a pod."""
    given = container(of_kind(objects, "Deployment")[0])["args"]
    return [argument for argument in given if "-bind-address=" not in argument]


def token(cluster, objects, *flags):
    metadata = of_kind(objects, "ServiceAccount")[0]["metadata"]
    command = ("create", "token", metadata["name"], "--namespace", metadata["namespace"])
    return cluster.kubectl(*command, *flags).strip()


def write_kubeconfig(cluster, path, token, namespace="default"):
    config = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    config["contexts"][0]["context"]["namespace"] = namespace
    path.write_text(json.dumps(config))
    return path


def restricted_namespace(cluster, name):
    cluster.create(core("Namespace", name, metadata={"labels": RESTRICTED}))
    return name


def wait_available(cluster, objects):
    """Pod Security judges pods, so a Deployment that is accepted proves nothing yet."""
    for deployment in of_kind(objects, "Deployment"):
        cluster.wait_for(
            deployment, lambda d: d["status"]["readyReplicas"] == d["spec"]["replicas"]
        )
