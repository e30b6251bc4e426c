"""docs/from-a-playbook.md as written, but for the image, which nothing here can run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.execution.projects import write
from tests.production.installing import arguments, manifests, of_kind, token, write_kubeconfig

pytestmark = pytest.mark.long

PAGE = (Path(__file__).parents[2] / "docs/from-a-playbook.md").read_text()
INIT, WATCHES, SPEC, SAMPLE, _, TEST, SECRET = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
PLAYBOOK = {
    "site.yml": "- {hosts: all, become: true, roles: [motd]}",
    "roles/motd/tasks/main.yml": "- template: {src: motd.j2, dest: /etc/motd}",
    "roles/motd/templates/motd.j2": "{{ greeting }} from {{ purpose }}",
    "group_vars/web.yml": "purpose: the shop",
}


def shell(script, folder, **env):
    env = os.environ | env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def machines(start_sshd):
    return start_sshd(1, become=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, machines):
    parent = tmp_path_factory.mktemp("page")
    shell(INIT, parent)
    folder = parent / "fleet"
    crd = (folder / "crds/fleet.yaml").read_text().partition(SPEC.splitlines()[0])[0] + SPEC
    write(folder, PLAYBOOK)
    (folder / "crds/fleet.yaml").write_text(crd)
    for text in (WATCHES, SAMPLE, TEST):  # each opens with its file's name
        (folder / text.splitlines()[0].removeprefix("# ")).write_text(text)
    if not shutil.which("sudo"):
        with (folder / "ansible.cfg").open("a") as config:
            config.write("[privilege_escalation]\nbecome_method = su\n")
    return folder


def test_its_check_and_its_test_pass(folder):
    assert "1 passed" in shell("statebook check; pytest", folder)


def test_it_runs_with_the_generated_roles_and_that_secret(
    folder, machines, cluster, namespace, start_operator, tmp_path
):
    objects = manifests(folder / "watches.yaml")
    cluster.apply([obj for obj in objects if obj not in of_kind(objects, "Deployment")])
    home = of_kind(objects, "ServiceAccount")[0]["metadata"]["namespace"]
    config = write_kubeconfig(cluster, tmp_path / "config", token(cluster, objects), home)
    start_operator(folder / "watches.yaml", *arguments(objects), kubeconfig=config)

    keys = {"deploy_key": machines.key.private, "known_hosts": machines.known_hosts}
    write(tmp_path / ".ssh", keys)
    shell("ssh-keygen -Hf .ssh/known_hosts", tmp_path)  # as Debian's ssh writes it
    words = SECRET.replace("\\\n", "").replace("$HOME", str(tmp_path)).split()
    cluster.kubectl(
        "-n", namespace, *words[1:], f"--from-literal=become-password={machines.password}"
    )
    fleet = yaml.safe_load(SAMPLE)
    first, machine = fleet["spec"]["hosts"][0], machines[0]
    fleet["spec"]["hosts"] = [first | {"address": machine.address, "port": machine.port}]
    cluster.wait_ready(cluster.apply(fleet, namespace))
    assert (machine.root / "etc/motd").read_text().strip() == "Hello from the shop"
