"""A project with a kind in each style of watch, whose objects hang or report when told to."""

from statebook.testing import condition
from tests.harness.objects import core
from tests.harness.scripted import BASIC, states

FLAGS = ("--osdk-metric-port", "0", "--disable-admission-webhook")
SDK_PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  tasks:
    - note_run:
        folder: "{{ notes }}"
        input: "json:{{ ansible_operator_meta | combine({'state': state}) | to_json }}"
      register: noted
    - gate:
        path: "{{ noted.cue.gate }}"
      when: noted.cue.gate | default(none) is string
"""


def neighbours(new_project, **options):
    """App has states. Role is in Operator SDK's style, and takes cues by the same state names."""
    login = {"kind": "Secret", "nameFrom": "spec.login", "optional": True}
    finalizer = {"name": "example.com/role", "vars": {"state": "DeletionRequested"}}
    watches = {
        "App": {"states": states(*BASIC), "dependencies": {"login": login}},
        "Role": {"playbook": "sdk.yml", "vars": {"state": "Initial"}, "finalizer": finalizer},
    }
    return new_project(watches, files={"sdk.yml": SDK_PLAYBOOK}, **options)


def served(one):
    name = "Successful" if one.obj["kind"] == "Role" else "Ready"
    return one.until(lambda obj: (condition(obj, name) or {}).get("status") == "True")


def beside(cluster, namespace):
    """Another namespace."""
    return cluster.create(core("Namespace", f"{namespace}-b"))["metadata"]["name"]


def nested(levels):
    value = "leaf"
    for _ in range(levels):
        value = {"a": value}
    return value
