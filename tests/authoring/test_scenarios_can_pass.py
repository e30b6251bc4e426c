"""The Molecule scenarios of copied operators, and as much of `kind` as runs without containers."""

import re
import shlex

import pytest
import yaml

from statebook.local.control_plane import ControlPlane
from statebook.scaffold.bundled import GROUPS
from statebook.testing.cluster import Cluster
from tests.authoring.files import REPOSITORY, write
from tests.authoring.shell import attempt, environment, run

STAND_INS = {
    "docker": 'case " $* " in *" - "*) cat >/dev/null ;; esac',
    "kind": '[ "$1" != create ] || cp {kubeconfig} "$KUBECONFIG"',
    # No container runs, so there is no log. Pod Security's warning fails a step at once, where
    # its refusal of the pods would only show as a rollout that times out.
    "kubectl": """
case " $* " in
*" logs "*) echo 'Serving {{"git": "http://127.0.0.1:1/shop", "infrahub": "http://127.0.0.1:1"}}' ;;
*) exec {kubectl} --warnings-as-errors "$@" ;;
esac""",
}


@pytest.mark.parametrize("name", GROUPS)
def test_a_copied_operator_has_every_playbook_that_its_scenarios_name(statebook, tmp_path, name):
    assert statebook("init", ".", "--from", name).status == 0
    for scenario in (tmp_path / "molecule/default", tmp_path / "molecule/kind"):
        config = yaml.safe_load((scenario / "molecule.yml").read_text())
        steps = set(config["scenario"]["test_sequence"]) - {"idempotence"}
        assert steps >= {"create", "converge", "verify", "destroy"}
        assert ("prepare" in steps) == (scenario / "prepare.yml").exists()
        for step in steps:
            playbook = scenario / config["ansible"]["playbooks"].get(step, f"{step}.yml")
            assert yaml.safe_load(playbook.read_text())[0]["tasks"]


@pytest.mark.long
@pytest.mark.parametrize("name", GROUPS)
def test_a_copied_operator_passes_its_default_scenario(statebook, tmp_path, programs, name):
    assert statebook("init", name, "--from", name).status == 0
    where = {"cwd": tmp_path / name, "env": environment(tmp_path)}
    try:
        output = run("molecule", "test", **where)
    except BaseException:
        attempt("molecule", "destroy", **where)
        raise
    assert re.search(r"verify\W+Executed: Successful", output)


@pytest.fixture
def on_kind(tmp_path, servers):
    """A cluster of the test's own, and an environment in which `kind` leads to it."""
    with ControlPlane() as plane:
        paths = {"kubeconfig": plane.kubeconfig, "kubectl": plane.kubectl_path}
        quoted = {name: shlex.quote(str(path)) for name, path in paths.items()}
        for name, script in STAND_INS.items():
            write(tmp_path, {f"bin/{name}": f"#!/bin/sh\n{script.format(**quoted)}\n"})
            (tmp_path / "bin" / name).chmod(0o755)
        env = environment(tmp_path)
        yield Cluster(plane), env | {"PATH": f"{tmp_path / 'bin'}:{env['PATH']}"}


@pytest.mark.long
def test_every_object_of_the_kind_scenario_is_admitted(on_kind):
    cluster, env = on_kind
    run("molecule", "create", "--scenario-name", "kind", cwd=REPOSITORY, env=env)
    labels = cluster.get("Namespace", "operator")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "restricted"
    [pod] = cluster.list("Pod", "operator")
    names = {container["name"] for container in pod["spec"]["containers"]}
    assert names == {"operator", "upstreams", "postgres"}
    # No operator is there to answer its webhook or to make anything Ready, so this is a dry run.
    for configuration in cluster.list("ValidatingWebhookConfiguration"):
        cluster.delete(configuration)
    converge = ("molecule", "converge", "--scenario-name", "kind", "--", "--check")
    assert re.search(r"ok=2 .* failed=0", run(*converge, cwd=REPOSITORY, env=env))


@pytest.mark.long
def test_the_server_of_a_copied_database_operator_is_admitted(on_kind, statebook, tmp_path):
    cluster, env = on_kind
    assert statebook("init", "copy", "--from", "database").status == 0
    run("molecule", "create", "--scenario-name", "kind", cwd=tmp_path / "copy", env=env)
    [service] = cluster.list("Service", "default", "!component")
    assert cluster.list("Pod", "default", f"app={service['spec']['selector']['app']}")
