"""Real Ansible in check mode, behind the proxy, on a real API server."""

import json
from contextlib import asynccontextmanager

import pytest

from statebook.execution.events import Diff, TaskResult
from statebook.execution.run import Mode
from statebook.history.findings import Examiner
from statebook.local.binaries import HELM, installed
from tests.execution.projects import open_site, write
from tests.harness.objects import core
from tests.kube.conftest import setting  # noqa: F401

POD = {"restartPolicy": "Never", "containers": [{"name": "c", "image": "none"}]}
PORTS = {"ports": [{"port": 80}]}

CHANGES = """
    - name: edit
      k8s: {definition: {kind: ConfigMap, metadata: {name: old}, data: {a: "{{ value }}"}},
            namespace: "{{ ns }}"}
    - name: several
      k8s: {namespace: "{{ ns }}", definition: "{{ several }}", apply: true}
    - name: unmanaged
      k8s: {namespace: "{{ ns }}", definition: "{{ item }}", hidden_fields: metadata.managedFields}
      loop: "{{ made_up }}"
    - name: generated
      k8s: {namespace: "{{ ns }}", definition: "{{ made_up }}"}
    - name: remove
      k8s: {kind: ConfigMap, name: "{{ item }}", namespace: "{{ ns }}", state: absent}
      loop: [old, absent]
    - {name: namespace, k8s: {kind: Namespace, name: "{{ ns }}-new"}}
    - name: inside
      k8s: {namespace: "{{ ns }}-new", definition: {kind: ConfigMap, metadata: {name: in}},
            apply: true, server_side_apply: {field_manager: test}}
    - {name: typo, k8s: {kind: ConfigMap, name: in, namespace: typo}, ignore_errors: true}
    - {name: template, template: {src: t.j2, dest: "{{ folder }}/new"}}
    - {name: touch, file: {path: "{{ folder }}/playbooks/t.j2", state: touch}}
    - {name: guarded, fail: {}, when: not ansible_check_mode}
    - {name: guarded too, fail: {}, when: "item > 1 and not statebook['preview']", loop: [2]}
    - {name: hidden, command: "true", no_log: true}
    - {name: hidden and never, command: "true", no_log: true, when: false}
    - {name: hidden items, command: "true", no_log: true, loop: [1], when: item > 1}
    - {name: some items, command: "true", args: {creates: "{{ item or omit }}"},
       loop: [/, ""]}
    - {name: never, fail: {}, when: false}
    - {name: never and hidden, set_fact: {a: b}, when: false, no_log: true}
    - {name: stop, meta: end_play, when: statebook.preview}
"""


@pytest.fixture
def previewing(setting, tmp_path, namespace):  # noqa: F811
    @asynccontextmanager
    async def opened(files):
        async def preview(tasks, mode=Mode.CHECK, **inputs):
            admission = setting.proxy.admit(
                setting.owner, setting.children, dry_run=mode is Mode.CHECK
            )
            async with admission as access:
                inputs |= {"ns": namespace, "folder": str(tmp_path), "statebook": {"preview": True}}
                await site.facts(
                    tasks, inputs=inputs, mode=mode, diff=True, kubeconfig=access.kubeconfig
                )
            examiner, diffs = Examiner(), {}
            for event in site.events:
                examiner.see(event)
                if isinstance(event, Diff):
                    diffs[event.task.name] = diffs.get(event.task.name, "") + event.text
            return examiner.findings(None), diffs, site

        async with open_site("warm", write(tmp_path, files)) as site:
            yield preview

    return opened


async def test_a_preview_names_each_change_and_comes_out_the_same_again(
    previewing, cluster, namespace
):
    cluster.create(core("ConfigMap", "old", namespace, data={"a": "1"}))
    cluster.create(core("Service", "opened", namespace, spec=PORTS))
    several = [
        core("Secret", "login", stringData={"pin": "Hidden-4711"}),
        core("Service", "opened", spec={"type": "NodePort", **PORTS}),
    ]
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "job-"}}
    made_up = [
        job | {"spec": {"template": {"spec": POD}}},
        core("Service", "new", spec={"type": "NodePort", **PORTS}),
    ]
    given = {"several": several, "made_up": made_up}
    async with previewing({"playbooks/t.j2": "hello\n"}) as preview:
        found, diffs, site = await preview(CHANGES, value="2", **given)
        results = {each.task.name: each for each in site.events_of(TaskResult)}
        printed = "\n".join(site.output)
        cluster.create(core("Service", "takes-an-address", namespace, spec=PORTS))
        again, same, _ = await preview(CHANGES, value="2", **given)
    assert same | {"touch": ""} == diffs | {"touch": ""}
    assert again == found
    assert (found.changed, found.unchecked, found.really_ran, found.failed) == (9, 5, 0, 1)
    unchecked = [name for name, result in results.items() if result.skipped_by_check_mode]
    assert unchecked == ["guarded", "guarded too", "hidden", "some items"]
    assert diffs["edit"].split() == (
        f"--- before: ConfigMap {namespace}/old +++ after: ConfigMap {namespace}/old "
        '@@ -1,5 +1,5 @@ { "data": { - "a": "1" + "a": "2" } }'
    ).split(" ")
    assert '"pin": "******** (new)"' in diffs["several"]
    assert '-        "type": "ClusterIP"' in diffs["several"]
    assert '"nodePort": "(assigned by the server)"' in diffs["several"]
    for name in ("unmanaged", "generated"):
        assert f"+++ after: Job {namespace}/job-*" in diffs[name]
        assert '"image": "none"' in diffs[name] and '"port": 80' in diffs[name]
    assert diffs["remove"] == f"-configmaps {namespace}/old is deleted\n"
    assert f"ConfigMap {namespace}-new/in (not validated" in diffs["inside"]
    assert results["typo"].status == "failed"
    assert "/new\n@@ -0,0 +1 @@\n+hello" in diffs["template"]
    assert (results["remove"].items, results["unmanaged"].items) == (
        ("old",),
        ("Job", "Service new"),
    )
    assert diffs["generated"] in printed
    assert not any(each in printed for each in ('"f:', "Hidden-4711", "SGlkZGVu"))


CLIENTS = """
    - check_mode: false
      environment: {HOME: "{{ folder }}"}
      block:
        - {command: "{{ kubectl }} {{ item }}", loop: "{{ allowed }}"}
        - command: "{{ kubectl }} {{ item }}"
          loop: "{{ refused }}"
          register: tried
          failed_when: "'this is a dry run' not in tried.stderr"
        - kubernetes.core.k8s_exec: {namespace: "{{ ns }}", pod: pod, command: "true"}
          register: tried
          failed_when: "'403' not in tried.msg"
        - command: "{{ item.0 }} {{ item.1 }}"
          args: {chdir: "{{ folder }}"}
          loop: "{{ helms | product(releases) }}"
          vars: {releases: [install new ./chart, upgrade old ./chart --set a=2, uninstall old]}
          register: tried  # Helm may miss the record of a release that it has just written
          failed_when: "tried.rc != 0 and 'not found' not in tried.stderr"
        - k8s: {kind: ConfigMap, name: made, namespace: "{{ ns }}"}
        - k8s: {kind: ConfigMap, name: old, namespace: "{{ ns }}", state: absent,
                delete_options: {propagationPolicy: Foreground}}
        - k8s_scale: {api_version: apps/v1, kind: Deployment, name: web, namespace: "{{ ns }}",
                      replicas: 3, wait: false}
        - set_fact: {login: "{{ lookup('file', lookup('env', 'KUBECONFIG')) | from_yaml }}"}
        - uri:
            url: "{{ login.clusters.0.cluster.server | regex_replace('//.*@', '//') }}\\
              /api/v1/namespaces/{{ ns }}/{{ item.1 }}"
            headers: {Authorization: "Bearer {{ login.users.0.user.token }}"}
            method: "{{ item.0 }}"
            body: "{{ item.2 }}"
            body_format: json
            status_code: [200, 201]
            use_proxy: false
          loop: "{{ requests }}"
"""
CHART = {
    "chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}",
    "chart/templates/map.yaml": """
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: "of-{{ .Release.Name }}"}
        data: {a: "{{ .Values.a }}"}
    """,
    "map.json": json.dumps(core("ConfigMap", "old", data={"a": "2"})),
}


@pytest.mark.long
async def test_no_client_that_ignores_check_mode_writes_to_the_cluster(
    previewing, cluster, namespace, control_plane, tmp_path
):
    def versions():
        kinds = "configmaps,secrets,pods,services,deployments"
        listing = json.loads(cluster.kubectl("get", kinds, "-n", namespace, "-o", "json"))
        return {
            (each["kind"], each["metadata"]["name"]): each["metadata"]["resourceVersion"]
            for each in listing["items"]
            if each["metadata"]["name"] != "kube-root-ca.crt"
        }

    cluster.create(core("ConfigMap", "old", namespace, data={"a": "1"}))
    cluster.create(core("Service", "web", namespace, spec=PORTS))
    cluster.kubectl("create", "deployment", "web", "--image=none", "--replicas=0", "-n", namespace)
    pod = cluster.wait_until(lambda: cluster.list("ServiceAccount", namespace)) and cluster.create(
        core("Pod", "pod", namespace, spec=POD)
    )
    cluster.request("PATCH", f"{cluster.path(pod)}/status", {"status": {"phase": "Running"}})
    home, patch = f"/api/v1/namespaces/{namespace}", """-p '{"status": {"message": "x"}}'"""
    allowed = [
        "create configmap made",
        "create secret generic made",
        f"apply -f {tmp_path}/map.json",
        f"apply --server-side --force-conflicts -f {tmp_path}/map.json",
        f"replace -f {tmp_path}/map.json",
        "label configmap old a=b",
        "annotate configmap of-old statebook.dev/retain=true",  # a real run then drops the owner
        "scale deployment web --replicas=2",
        f"patch pod pod --subresource=status {patch}",
        "debug pod --image=none --profile=general",
        "delete configmap old --wait=false --cascade=foreground",
        "delete pod pod --wait=false --force",
        f"delete --raw {home}/configmaps",
        f"delete namespace {namespace} --wait=false",
        f"create namespace {namespace}-new",
        f"create configmap made -n {namespace}-new",
    ]
    refused = [f"get --raw {home}/{each}/proxy/" for each in ("pods/pod", "services/web")]
    refused += [f"get --raw {home}/pods/pod/{each}" for each in ("exec", "attach", "portforward")]
    named = {"metadata": {"name": "pod"}}
    requests = [
        ["POST", "configmaps?dryRun=", core("ConfigMap", "made")],
        ["POST", "configmaps?dryRun=All&dryRun=", core("ConfigMap", "made")],
        ["DELETE", "configmaps/old?dryRun=All", {"dryRun": []}],
        ["DELETE", "configmaps", {"kind": "DeleteOptions", "apiVersion": "v1"}],
        ["POST", "pods/pod/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", **named}],
        ["POST", "pods/pod/binding", {"target": {"name": "node"}, **named}],
    ]
    helms = [str(installed(HELM[major]) / "bin/helm") for major in HELM]
    install = f"- command: {helms[0]} install old {tmp_path}/chart"
    given = {"allowed": allowed, "refused": refused, "requests": requests, "helms": helms}
    async with previewing(CHART) as preview:
        await preview(install, Mode.APPLY)
        cluster.wait_until(
            lambda: cluster.get("Deployment", "web", namespace)["status"]["conditions"][1]
        )
        before = versions()
        found, _, _ = await preview(CLIENTS, kubectl=str(control_plane.kubectl_path), **given)
    assert versions() == before
    assert "deletionTimestamp" not in cluster.get("Namespace", namespace)["metadata"]
    assert cluster.get("Namespace", f"{namespace}-new") is None
    assert found.really_ran == 9
