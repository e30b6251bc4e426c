"""Roles that are enough for ansible-operator, which reads from caches and writes with `update`."""

import base64
import json

import pytest

from statebook.kube.client.api import ApiError, connect
from statebook.kube.resources import SECRETS, Ref, Resource
from tests.harness.objects import core, is_true, says
from tests.production.installing import write_kubeconfig

HOME = "sdk-rights"
RBAC = "rbac.authorization.k8s.io"
WATCHES = """
- group: ${GROUP}
  version: v1
  kind: Cache
  playbook: read.yml
  finalizer: {name: example.com/cache, vars: {leaving: true}}
- version: v1
  kind: Secret
  playbook: secret.yml
  manageStatus: false
  selector: {matchLabels: {"${GROUP}/watched": true}}
"""
READ = """
- hosts: localhost
  gather_facts: false
  vars: {here: "{{ ansible_operator_meta.namespace }}", api: "{{ lookup('env', 'GROUP') }}/v1"}
  tasks:
    - when: leaving is defined
      meta: end_play
    - k8s_info: {kind: "{{ item[0] }}", name: "{{ item[1] }}", namespace: "{{ here }}"}
      loop: [[Secret, login], [Secret, absent]]
      register: found
    - k8s_info: {api_version: "{{ api }}", kind: Cache, name: "{{ ansible_operator_meta.name }}",
        namespace: "{{ here }}"}
      register: itself
    - k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "{{ ansible_operator_meta.name }}", namespace: "{{ here }}"}
          data:
            password: "{{ found.results[0].resources[0].data.password | b64decode }}"
            kinds: "{{ found.results[0].resources[0].kind }} {{ itself.resources[0].kind }}"
            absent: "{{ found.results[1].resources | length }} found"
    - when: pry is defined
      k8s: {kind: ServiceAccount, name: operator, namespace: "{{ here }}"}
"""
SECRET = """
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: "saw the Secret {{ __secret.metadata.name }}"}
"""


@pytest.fixture(scope="module")
def sample(new_sample, cluster, start_operator):
    sample = new_sample()
    sample.write({"watches.yaml": WATCHES, "read.yml": READ, "secret.yml": SECRET})
    cluster.create(core("Namespace", HOME))
    cluster.create(core("ServiceAccount", "operator", HOME))
    cluster.create(
        core("Secret", "login", HOME, data={"password": base64.b64encode(b"pw").decode()})
    )
    rules = [
        {
            "apiGroups": [group],
            "resources": [resource],
            "verbs": verbs.split(),
            "resourceNames": names,
        }
        for group, resource, verbs, *names in [
            (sample.group, "caches", "list watch update"),
            (sample.group, "caches/status", "update"),
            ("", "secrets", "list watch"),
            ("", "secrets", "get", "another"),
            ("", "configmaps", "list watch create"),
            (RBAC, "roles", "list"),
            ("coordination.k8s.io", "leases", "create"),
            ("coordination.k8s.io", "leases", "get update", "ours"),
        ]
    ]
    binding = {
        "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": HOME}],
        "roleRef": {"kind": "Role", "name": "operator"},
    }
    for kind, fields in {"Role": {"rules": rules}, "RoleBinding": binding}.items():
        cluster.create(core(kind, "operator", HOME, **fields) | {"apiVersion": f"{RBAC}/v1"})
    token = cluster.kubectl("create", "token", "operator", "-n", HOME).strip()
    sample.kubeconfig = write_kubeconfig(cluster, sample.notes / "kubeconfig", token, HOME)
    sample.operator = start_operator(
        sample.watches_file,
        *("--leader-elect", "--leader-election-id=ours", "--osdk-metric-port=0"),
        env={"GROUP": sample.group, "WATCH_NAMESPACE": HOME},
        kubeconfig=sample.kubeconfig,
    )
    return sample


def test_an_object_lives_and_goes_without_get_or_patch(sample, cluster):
    cache = sample.subject("Cache", HOME).create({}, labels={"kept": "yes"})
    live = cache.until(lambda obj: is_true(obj, "Successful"))
    assert live["metadata"]["finalizers"] == ["example.com/cache"]
    assert (live["metadata"]["labels"], live["spec"]) == ({"kept": "yes"}, cache.first["spec"])
    child = cluster.get(core("ConfigMap", "one", HOME))
    assert child["data"] == {"password": "pw", "kinds": "Secret Cache", "absent": "0 found"}
    assert child["metadata"]["ownerReferences"][0]["uid"] == live["metadata"]["uid"]

    cluster.delete(child)
    cluster.wait_until(lambda: cluster.get(child))
    cache.delete()
    cache.gone()
    assert "missing permission" not in sample.operator.output


def test_a_watched_secret_needs_no_get(sample, cluster):
    cluster.create(core("Secret", "seen", HOME, {"labels": {f"{sample.group}/watched": "true"}}))
    cluster.wait_until(lambda: "saw the Secret seen" in sample.operator.output)


def test_what_the_roles_let_nobody_list_stays_forbidden(sample):
    cache = sample.subject("Cache", HOME, "prying").create({"pry": True})
    failed = cache.until(lambda obj: is_true(obj, "Failure"))
    assert "cannot get resource" in says(failed, "Failure")
    cache.delete()
    cache.gone()


async def test_a_name_is_no_selector_and_a_refusal_names_the_usual_verb(sample, cluster):
    odd = "a,metadata.name!=b\\"
    role = cluster.create(core("Role", odd, HOME) | {"apiVersion": f"{RBAC}/v1"})
    async with connect(sample.kubeconfig) as api:
        found = await api.get(Ref(Resource(f"{RBAC}/v1", "roles"), HOME, odd))
        assert found == role
        with pytest.raises(ApiError, match="cannot get resource"):
            await api.get(Ref(SECRETS, "default", "login"))
        login = Ref(SECRETS, HOME, "login")
        with pytest.raises(ApiError, match="cannot patch resource"):
            await api.amend(login, await api.get(login), {"data": None})


async def test_an_object_too_deep_to_read_whole_is_never_written_back(sample, cluster):
    deep = json.loads('{"a":' * 520 + "1" + "}" * 520)
    cache = sample.subject("Cache", HOME, "deep").create(deep)
    ref = Ref(Resource(f"{sample.group}/v1", "caches"), HOME, "deep")
    async with connect(sample.kubeconfig) as api:
        with pytest.raises(ApiError, match="cannot patch resource"):
            await api.amend(ref, await api.get(ref), {"metadata": {"labels": {"a": "b"}}})
    assert cache.live["spec"] == cache.first["spec"]
    cache.delete()
