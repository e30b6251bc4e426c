"""Kinds whose playbook keeps a file and a ConfigMap, and notes every run and every preview."""

from tests.harness.objects import core, record, says
from tests.harness.scripted import ScriptedSubject

PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  vars:
    file: "{{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}/upstream"
    noted_as: "{{ 'Preview' if statebook.preview else '' }}{{ statebook.state }}"
    going: "{{ statebook.state == 'DeletionRequested' }}"
  tasks:
    - name: Note the run and take its cue
      note_run:
        folder: "{{ notes }}"
        input: "json:{{ statebook | combine({'state': noted_as}) | to_json }}"
      check_mode: false
      register: noted

    - name: Follow it
      ansible.builtin.include_tasks: cue.yml
      vars:
        cue: "{{ noted.cue }}"
      when: noted.cue | length > 0

    - name: Keep the file
      ansible.builtin.copy:
        dest: "{{ file }}"
        content: "{{ statebook.spec.size }} {{ statebook.dependencies.key.word | default('-') }}\\n"
      when: not going | bool

    - name: Keep the ConfigMap
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "{{ statebook.name }}", namespace: "{{ statebook.namespace }}"}
          data: {size: "{{ statebook.spec.size }}x"}
      when: not going | bool

    - name: Remove the file
      ansible.builtin.file:
        path: "{{ file }}"
        state: absent
      when: going | bool
"""
FILES = {"controlled.yml": PLAYBOOK}
KEY = {"key": {"kind": "Secret", "nameFrom": "spec.key", "optional": True}}
EVERY_CHANGE = ["Create", "Update", "Revision", "Delete"]


def controlled(*more, **keys):
    names = ("Initial", "Created", "DeletionRequested", *more)
    return {"states": dict.fromkeys(names, "controlled.yml"), "dependencies": KEY, **keys}


class Controlled(ScriptedSubject):
    @property
    def upstream(self):
        path = self.folder / "upstream"
        return path.read_text().strip() if path.exists() else None

    @property
    def child(self):
        return self.cluster.get("ConfigMap", self.name, self.namespace)

    @property
    def real_runs(self):
        return [run for run in self.runs if not run["preview"]]

    @property
    def sizes(self):
        """All that a real run was ever given."""
        return {run["spec"]["size"] for run in self.real_runs}

    def set_key(self, word):
        self.cluster.apply([core("Secret", "key", self.namespace, stringData={"word": word})])

    def waiting(self, besides=None):
        """The plan that waits at the present generation."""

        def waits(obj):
            plan = obj.get("status", {}).get("statebook", {}).get("plan", {})
            current = (
                obj.get("status", {}).get("observedGeneration") == obj["metadata"]["generation"]
            )
            waiting = (says(obj, "Approved") or "").startswith("False/Waiting")
            return current and waiting and plan["id"] != (besides or {}).get("id")

        return record(self.until(waits))["plan"]

    def approve(self, plan=None):
        plan = plan or self.waiting()
        self.annotate("approve", plan["id"])
        return plan

    def applied(self, upstream):
        self.cluster.wait_until(lambda: self.upstream == upstream)
        return self.until(
            lambda obj: "running" not in record(obj) and says(obj, "Ready").startswith("True")
        )

    def preview(self, request="now"):
        self.annotate("preview-at", request)

        def answered(obj):
            preview = obj.get("status", {}).get("statebook", {}).get("preview", {})
            return preview.get("request") == request and "findings" in preview

        return record(self.until(answered))["preview"]["findings"]
