"""One varied playbook gives the same results warm as cold."""

import json
import re
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import yaml

from tests.execution.projects import PROBE, open_site, write

MODULE = "#!/usr/bin/python\nfrom ansible.module_utils.basic import AnsibleModule\n"
FILES = {
    "library/probe.py": PROBE,
    "library/misbehave.py": MODULE
    + """import os, sys
module = AnsibleModule({"how": {}, "password": {"no_log": True}})
how = module.params["how"]
if how == "raise":
    raise ValueError("broken on purpose")
if how == "exit":
    sys.stderr.write("last words")
    sys.stderr.flush()
    os._exit(3)
if how == "warn":
    module.warn("take care")
    module.exit_json(changed=True, echo=module.params["password"], cwd=os.getcwd())
""",
    "library/in_shell": '#!/bin/sh\n# WANT_JSON\necho \'{"changed": true, "shell": 1}\'',
    "roles/own/library/doubled.py": MODULE
    + "from ansible.module_utils.maths import double\n"
    + "AnsibleModule({}).exit_json(value=double(21))",
    "roles/own/module_utils/maths.py": "def double(n): return 2 * n",
    "roles/own/filter_plugins/own.py": """
        class FilterModule:
            def filters(self):
                return {"shout": str.upper}
    """,
    "roles/own/tasks/main.yml": """
        - {doubled: {}, register: r_role_module}
        - {debug: {msg: "{{ 'quiet' | shout }}"}, register: r_role_filter}
    """,
    "connection_plugins/elsewhere.py": """
        from ansible.plugins.connection import local
        DOCUMENTATION = local.DOCUMENTATION
        class Connection(local.Connection):
            transport = "elsewhere"
    """,
    "become_plugins/pretend.py": """
        from ansible.plugins.become import BecomeBase, sudo
        DOCUMENTATION = sudo.DOCUMENTATION
        class BecomeModule(BecomeBase):
            name = "pretend"
            def build_become_command(self, cmd, shell):
                super().build_become_command(cmd, shell)
                return "env BECAME=1 " + self._build_success_command(cmd, shell)
    """,
    "templates/page.j2": "{% for n in numbers %}{{ n * 2 }} {% endfor %}{{ text }}\n",
    "included.yml": "- {debug: {msg: 'included {{ item }}'}, register: r_include}",
    "all.yml": """
        - hosts: localhost
          gather_facts: false
          vars: {numbers: [1, 2]}
          handlers:
            - {name: react, debug: {msg: handled}, register: r_handler}
          tasks:
            - {command: "echo {{ item }} {{ text | quote }}", loop: "{{ numbers }}",
               register: r_loop, notify: react, changed_when: item == 2}
            - {shell: "echo >> {{ work }}/tries; wc -l < {{ work }}/tries", register: r_until,
               until: r_until.stdout | int > 1, delay: 0}
            - block: [command: sh -c "echo out; echo err >&2; exit 4"]
              rescue: [{debug: {var: ansible_failed_result.stderr}, register: r_rescue}]
            - meta: flush_handlers
            - {include_tasks: included.yml, loop: [a]}
            - {template: {src: page.j2, dest: "{{ work }}/page", mode: "640"}, register: r_template}
            - {copy: {content: x, dest: "{{ work }}/never"}, check_mode: true, register: r_check}
            - {debug: {msg: "{{ lookup('file', work ~ '/page') }}"}, register: r_lookup}
            - {uri: {url: "{{ url }}/page", return_content: true}, register: r_uri}
            - {shell: 'echo "$A|$B|$PWD"; umask; cat', environment: {A: "a 'b", B: 2},
               register: r_environment}
            - {misbehave: {how: warn, password: hidden}, no_log: true, register: r_no_log}
            - {misbehave: {how: "{{ item }}"}, loop: [raise, exit, return], register: r_crash,
               ignore_errors: true}
            - {ping: {unknown: 1}, register: r_bad_argument, ignore_errors: true}
            - kubernetes.core.k8s:
                definition:
                  apiVersion: v1
                  kind: ConfigMap
                  metadata: {name: made, namespace: "{{ space }}"}
                  data: {text: "{{ text }}"}
              register: r_k8s
            - kubernetes.core.k8s_info: {kind: ConfigMap, name: made, namespace: "{{ space }}"}
              register: r_k8s_info
            - {k8s: {kind: Nothing, name: a}, register: r_k8s_error, ignore_errors: true}
            - {in_shell: {}, register: r_shell_module}
            - include_role: {name: own}
            - {probe: {}, register: p_plain, environment: {A: a}}
            - {probe: {}, register: p_remote, vars: {ansible_connection: elsewhere}}
            - {probe: {}, register: p_become, become: true, become_method: pretend,
               become_user: somebody, vars: {ansible_pipelining: true}}
            - {probe: {}, register: p_async, async: 120, poll: 1}
            - {probe: {}, register: p_python, vars: {ansible_python_interpreter: "{{ python }}"}}
            - {probe: {}, register: p_start_up, environment: {PYTHONHASHSEED: 1}}
            - set_fact:
                statebook_results: "{{ dict(names | zip(query('vars', *names))) }}"
                statebook_probes: "{{ dict(probes | zip(query('vars', *probes))) }}"
              vars:
                names: "{{ query('varnames', '^r_') }}"
                probes: "{{ query('varnames', '^p_') }}"
            - {name: Last, copy: {src: absent, dest: "{{ work }}"}}
    """,
}
BY_CHANCE = {"start", "end", "delta", "date", "last_modified", "elapsed", "src", "exception"}
BY_CHANCE |= {"uid", "resourceVersion", "creationTimestamp", "time"}


def comparable(value, kind):
    if isinstance(value, dict):
        # A traceback names the module's file, which for a cold run is in a payload.
        if "Traceback" in str(value.get("module_stderr")):
            value = value | {"module_stderr": value["module_stderr"].splitlines()[-1]}
        return {k: comparable(v, kind) for k, v in value.items() if k not in BY_CHANCE}
    if isinstance(value, list):
        return [comparable(item, kind) for item in value]
    if isinstance(value, str):
        value = re.sub(r"/[^ \"]*statebook-runs-[^ \"]*", "RUN", value)
        return value.replace(f"side-{kind}", "side")
    return value


@pytest.fixture
def url(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever).start()
        yield f"http://127.0.0.1:{web.server_port}"
        web.shutdown()


async def test_warm_and_cold_runs_give_the_same_results(tmp_path, url, control_plane, cluster):
    root = write(tmp_path / "project", FILES)
    write(tmp_path, {"python": f'#!/bin/sh\nexec "{sys.executable}" "$@"'})
    (tmp_path / "python").chmod(0o755)
    results = {}
    for kind in ("warm", "cold"):
        side = f"side-{kind}"
        (tmp_path / side).mkdir()
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": side}})
        inputs = {"work": str(tmp_path / side), "url": f"{url}/{side}", "space": side}
        async with open_site(kind, root) as site:
            results[kind] = await site.run(
                "all.yml",
                timeout=600,
                inputs=inputs | {"text": "é {{ 6*7 }}", "python": str(tmp_path / "python")},
                kubeconfig=yaml.safe_load(control_plane.kubeconfig.read_text()),
            )
        assert results[kind].failure.message.startswith('task "Last"'), "\n".join(site.output)

    warm, cold = results["warm"], results["cold"]
    assert (warm.failure, warm.stats) == (cold.failure, cold.stats)
    seen, expected = (comparable(results[k].facts["statebook_results"], k) for k in results)
    assert len(expected) == 19
    for name in expected:
        assert seen[name] == expected[name], name
    assert seen["r_k8s_info"]["resources"][0]["data"] == {"text": "é {{ 6*7 }}"}
    assert "broken on purpose" in json.dumps(seen["r_crash"])

    probes = warm.facts["statebook_probes"]
    assert [name for name, probe in probes.items() if probe["forked"]] == ["p_plain"]
    assert probes["p_become"]["env"]["BECAME"] == "1"
    assert not any(probe["forked"] for probe in cold.facts["statebook_probes"].values())
