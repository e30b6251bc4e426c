"""Both images, built by the Containerfile's own steps and run under a uid that they do not know."""

import contextlib
import re
from importlib.metadata import version

import pytest
import yaml

from statebook.local.sandbox import Sandbox
from statebook.scaffold.names import NewKind
from statebook.scaffold.projects import new_project
from statebook.scaffold.writing import write_files
from statebook.testing import condition
from tests.authoring.shell import environment, run
from tests.harness.objects import core, crd
from tests.harness.project import REPOSITORY, Project
from tests.production.images import Unsupported, open_engine
from tests.production.installing import arguments, manifests, token, write_kubeconfig

pytestmark = pytest.mark.long

IMAGE = f"localhost/statebook:{version('statebook')}"
UNKNOWN_UID = "1000680000"
PROGRAMS = """
    - ansible.builtin.setup: {gather_subset: ['!all', '!min', user]}
    - ansible.builtin.assert: {that: ansible_facts.user_uid == 1000680000}
    # -G only prints the settings, but like any use of ssh it first looks its user up.
    - ansible.builtin.command: ssh -G localhost
    - ansible.builtin.shell: |
        set -e
        cd "$(mktemp -d)"
        git init first
        git -C first -c user.email=test@example.com commit --allow-empty --message First
        git clone first second
        printf 'configMapGenerator: [{name: a}]' > second/kustomization.yaml
        kustomize build second | grep 'kind: ConfigMap'
"""
SDK_PROJECT = {
    "Dockerfile": """
FROM localhost/statebook-sdk
USER root
RUN python3 -m pip --version | grep /opt/venv/
USER ${USER_UID}
RUN pip3 install --no-cache-dir jmespath
COPY acme-text-1.0.0.tar.gz ${HOME}/acme-text-1.0.0.tar.gz
COPY requirements.yml ${HOME}/requirements.yml
RUN ansible-galaxy collection install -r ${HOME}/requirements.yml \\
 && chmod -R ug+rwx ${HOME}/.ansible
RUN cp /etc/ansible/ansible.cfg ${HOME}/copy.cfg
COPY watches.yaml ${HOME}/watches.yaml
COPY roles/ ${HOME}/roles/
""",
    "requirements.yml": "collections: [{name: /opt/ansible/acme-text-1.0.0.tar.gz, type: file}]",
    "acme/galaxy.yml": "{namespace: acme, name: text, version: 1.0.0, readme: x, authors: [x]}",
    "acme/roles/greet/tasks/main.yml": "- ansible.builtin.set_fact: {greeting: hello}",
    "roles/list/tasks/main.yml": """
- ansible.builtin.include_role: {name: acme.text.greet}
- ansible.builtin.command: ssh -G localhost
- ansible.builtin.command: python3 -c 'import google.auth, jmespath, requests_unixsocket'
- ansible.builtin.debug: {msg: "{{ 1 + 'a' }}"}
  ignore_errors: true
- when: items | length
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: seen, namespace: "{{ ansible_operator_meta.namespace }}"}
      data:
        greeting: "{{ greeting }}"
        home: "{{ ansible_user_dir }}"
        ansible: "{{ ansible_version.full }}"
""",
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory, programs):
    with contextlib.ExitStack() as stack:
        try:
            engine = stack.enter_context(open_engine(tmp_path_factory.mktemp("images")))
        except Unsupported as reason:
            pytest.skip(f"cannot build an image in a folder here: {reason}")
        image = engine.build(REPOSITORY / "Containerfile", HELM="3.19.0", KUBECTL="1.34.3")
        engine.images[IMAGE] = image
        engine.images["localhost/statebook-sdk"] = engine.images["sdk"]
        yield engine


@pytest.fixture
def start(cluster):
    """Starts the words in an image, with the rights that the manifests grant."""

    def start(image, objects, words, mode):
        image.path("/account").mkdir()
        write_kubeconfig(cluster, image.path("/account/kubeconfig"), token(cluster, objects))
        ports = ("--metrics-bind-address=0", "--health-probe-bind-address=0")
        env = {"KUBECONFIG": "/account/kubeconfig"}
        command = image.command([*words, *ports], user=UNKNOWN_UID, env=env, mode=mode)
        pod = sandbox.start("pod", command)
        pod.wait_until(lambda: "Watching" in pod.output)
        stack.callback(lambda: print(pod.output))
        return pod

    with contextlib.closing(Sandbox("image")) as sandbox, contextlib.ExitStack() as stack:
        yield start


def test_the_image_holds_the_bundled_operators_with_bytecode_and_the_programs_asked_for(engine):
    image = engine.images[IMAGE]
    said = image.run("statebook check && helm version && kubectl version --client", mode="ro")
    assert re.search(r"No mistakes in Database.*3\.19.*Client Version", said, re.DOTALL), said
    imports = "python -v -c 'import statebook.service.operator, ansible.cli.playbook' 2>&1"
    loaded = [line for line in image.run(imports, mode="ro").splitlines() if "code object" in line]
    assert len(loaded) > 500
    assert [line for line in loaded if ".pyc" not in line] == []


def test_a_new_project_takes_its_sample_to_ready_on_a_read_only_root(
    engine, start, cluster, namespace, tmp_path
):
    files = new_project(NewKind(Project(tmp_path / "name").group, "Site"))
    files["playbooks/apply.yml"] += PROGRAMS.encode()
    write_files(tmp_path / "site", files)
    image = engine.build(tmp_path / "site/Containerfile")
    objects = manifests(tmp_path / "site/watches.yaml", "--namespace", "default")
    cluster.apply(objects)
    start(image, objects, [*image.entrypoint, *image.cmd, *arguments(objects)], "ro")
    cluster.wait_ready(cluster.apply(tmp_path / "site/samples/site.yaml", namespace))


def test_an_operator_sdk_project_needs_only_another_from_line(
    engine, start, cluster, namespace, tmp_path
):
    project = Project(tmp_path)
    writes = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create"]}
    entry = {"group": project.group, "version": "v1", "kind": "Shelf", "role": "list"}
    watches = [entry | {"vars": {"items": ["one"]}, "permissions": [writes]}]
    files = {"watches.yaml": watches, "crds/shelf.yaml": crd(project.group, "Shelf")}
    project.write(SDK_PROJECT | {name: yaml.dump(value) for name, value in files.items()})
    run(
        "ansible-galaxy", "collection", "build", "acme", cwd=project.root, env=environment(tmp_path)
    )
    image = engine.build(project.root / "Dockerfile")
    objects = manifests(project.watches_file, "--namespace", "default")
    cluster.apply(objects)
    args = ["--leader-elect", f"--leader-election-id={project.name}", "--osdk-metric-port=0"]
    pod = start(image, objects, [*image.entrypoint, *args], "rw")
    shelf = cluster.create(core("Shelf", "one", namespace) | {"apiVersion": f"{project.group}/v1"})
    cluster.wait_for(shelf, lambda obj: condition(obj, "Successful")["status"] == "True")
    seen = cluster.get("ConfigMap", "seen", namespace)["data"]
    assert (seen["greeting"], seen["home"]) == ("hello", "/opt/ansible")
    assert seen["ansible"].startswith("2.18.")
    assert "the extra `sdk`" not in pod.output


def test_an_entry_point_that_a_project_spells_out_still_leads_to_the_operator(engine):
    said = engine.images["sdk"].run("/tini -s -- /usr/local/bin/ansible-operator run --help")
    assert "Usage: statebook run" in said


def test_the_upstreams_of_the_kind_scenario_start_in_their_image(engine, tmp_path):
    [play] = yaml.safe_load((REPOSITORY / "molecule/kind/prepare.yml").read_text())
    (tmp_path / "Containerfile").write_text(play["tasks"][0]["ansible.builtin.command"]["stdin"])
    engine.images["localhost/molecule-operator:test"] = engine.images[IMAGE]
    image = engine.build(tmp_path / "Containerfile", REPOSITORY / "tests/sync")
    script = (REPOSITORY / "molecule/steps/upstreams.py").read_text()
    with contextlib.closing(Sandbox("image")) as sandbox:
        container = sandbox.start("upstreams", image.command(["python", "-c", script]))
        container.wait_until(lambda: container.output.endswith("}\n"))
        assert container.output.startswith('Serving {"infrahub": "http://127.0.0.1:')
