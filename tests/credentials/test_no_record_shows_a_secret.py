"""Each source of secrets against each place where an operator writes, with tasks run in place."""

import base64
import json

import pytest

from statebook.execution.redaction import MASK
from tests.credentials.vaults import PASSWORD, vaulted_files
from tests.harness.objects import core, message
from tests.history.records import wait_for_runs
from tests.production.replicas import metric

pytestmark = pytest.mark.long

PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  vars_files: [vars/login.yml]
  vars:
    here: "{{ statebook.namespace }}"
    all: >-
      {{ read.resources[0].data.v | b64decode }} {{ looked.data.v | b64decode }}
      {{ 'Refused' ~ 333 }} {{ 'Listed' ~ 444 }} {{ 'Made' ~ 555 }} {{ api.token }}
  tasks:
    - kubernetes.core.k8s_info: {kind: Secret, name: read, namespace: "{{ here }}"}
      register: read
    - set_fact:
        looked: "{{ lookup('kubernetes.core.k8s', kind='Secret', resource_name='looked',
          namespace=here) }}"
    - kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {name: Not_a_name, namespace: "{{ here }}"}
          stringData: {v: "{{ 'Refused' ~ 333 }}"}
      ignore_errors: true
    - set_fact:
        statebook_secrets: ["{{ 'Listed' ~ 444 }}"]
        statebook_connection: {password: "{{ 'Made' ~ 555 }}"}
    - name: "Write {{ all }}"
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: careless, namespace: "{{ here }}"}
          data: {all: "{{ item }}"}
      loop: ["first", "{{ all }}"]
    - set_fact:
        statebook_permanent_error: true
        statebook_conditions: [{type: Told, status: "True", reason: Told, message: "{{ all }}"}]
    - kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: careless, namespace: "{{ here }}", labels: {all: "{{ all }}"}}
"""
VALUES = ("Read111", "Looked222", "Refused333", "Listed444", "Made555", "t0ken-in-a-file")


def test_no_record_log_event_or_status_shows_one(
    new_project,
    start_operator,
    history_crd,
    cluster,
    namespace,
):
    watch = {
        "states": {"Initial": "careless.yml"},
        "dependencies": {"admin": {"kind": "Secret", "name": "admin"}},
        "vaultPassword": {"dependency": "admin", "key": "vault"},
        "connectionSecret": {"suffix": "-login"},
        "history": {"keep": 3, "diff": True},
        "maxVerbosity": 3,
    }
    project = new_project({"Careless": watch}, files=vaulted_files() | {"careless.yml": PLAYBOOK})
    operator = start_operator(project.watches_file)
    held = {"admin": {"vault": PASSWORD}, "read": {"v": VALUES[0]}, "looked": {"v": VALUES[1]}}
    cluster.apply([core("Secret", name, stringData=data) for name, data in held.items()], namespace)
    one = project.subject("Careless", namespace)
    one.create(annotations={"statebook.dev/verbosity": "3"})
    masks = " ".join([MASK] * len(VALUES))
    stalled = one.saying("Stalled", masks)
    assert message(stalled, "Told") == masks
    (run,) = wait_for_runs(cluster, one.first, "Failed")
    assert any(masks in task.diff for task in run.status.tasks)
    assert metric(operator, "statebook_tasks_total", path="in_place") >= 6
    places = {
        "record": repr(run),
        "log": operator.output,
        "events": json.dumps(cluster.events(one.first)),
        "status": json.dumps(cluster.history(one.first)),
    }
    forms = [*VALUES, "sesame", *(base64.b64encode(value.encode()).decode() for value in VALUES)]
    assert [(at, form) for at, text in places.items() for form in forms if form in text] == []
