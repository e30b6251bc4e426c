"""Writes and edits the files of projects under test."""

from pathlib import Path
from textwrap import dedent

REPOSITORY = Path(__file__).parents[2]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text).lstrip("\n"))
    return root


def edit(path, old, new):
    text = path.read_text()
    assert text.count(old) == 1, f"{path} has {text.count(old)} of:\n{old}"
    path.write_text(text.replace(old, new))


def playbook(*tasks):
    """The first task is on line 4, and each takes one line."""
    head = "- hosts: localhost\n  gather_facts: false\n  tasks:\n"
    return head + "".join(f"    - {task}\n" for task in tasks)


def open_crd(group, kind):
    return f"""
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {{name: {kind.lower()}s.{group}}}
        spec:
          group: {group}
          scope: Namespaced
          names: {{kind: {kind}, plural: {kind.lower()}s, shortNames: [{kind.lower()[:3]}]}}
          versions:
            - name: v1
              served: true
              storage: true
              subresources: {{status: {{}}}}
              schema:
                openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}
    """
