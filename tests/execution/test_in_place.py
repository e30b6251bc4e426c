"""A task in the run's own process gives Ansible's own results, and leaves nothing for the next."""

import asyncio
import base64
import shutil
from pathlib import Path

import pytest
import yaml

from statebook.execution.events import TaskResult
from tests.execution.projects import open_site, play, write
from tests.execution.test_differential import comparable

pytestmark = pytest.mark.asyncio(loop_scope="module")

SDK = Path(__file__).parents[1] / "sdk/project/collections/ansible_collections/operator_sdk"
RESULTS = """
            - name: in results
              set_fact: {statebook_results: "{{ dict(names | zip(query('vars', *names))) }}"}
              vars: {names: "{{ query('varnames', '^r_') }}"}
"""
MEDDLING = """
        import os, sys, warnings
        from ansible.plugins.lookup import LookupBase
        CALLS = []
        def meddle(value):
            seen = [len(CALLS), os.environ.get("MEDDLED"), os.getcwd() == "/", os.umask(0o777),
                    hasattr(sys, "meddled"), warnings.filters[0][0] == "error", len(value)]
            CALLS.append(1), value.append(1), os.chdir("/"), warnings.simplefilter("error")
            os.environ["MEDDLED"] = sys.meddled = "yes"
            return seen
        class FilterModule:
            def filters(self):
                return {"meddle": meddle}
        class TestModule:
            def tests(self):
                return {"meddled": lambda value: meddle(value)[0] == 0}
        class LookupModule(LookupBase):
            def run(self, terms, variables, **options):
                return meddle(variables["shared"]["list"])
"""
# A task's name starts with the path that it must take.
PROJECT = {
    **{f"{kind}_plugins/meddle.py": MEDDLING for kind in ("filter", "lookup", "test")},
    "roles/late/filter_plugins/late.py": """
        class FilterModule:
            def filters(self):
                return {"late": str.upper, "basename": lambda _: "the role's"}
    """,
    "roles/late/lookup_plugins/env.py": """
        from ansible.plugins.lookup import LookupBase
        class LookupModule(LookupBase):
            def run(self, terms, variables, **options):
                return ["the role's"]
    """,
    "roles/late/meta/argument_specs.yml": "argument_specs: {main: {options: {a: {type: int}}}}",
    "roles/late/tasks/main.yml": """
        - name: fork late
          debug: {msg: "{{ ['a' | late, 'a/b' | basename, lookup('env', 'HOME')] }}"}
          register: r_late
    """,
    "page.j2": "{% for n in shared.list %}{{ n * 2 }} {% endfor %}{{ text }}",
    "included.yml": "- {name: in included, debug: {msg: '{{ item }}'}, register: r_include}",
    "control.yml": """
        - hosts: localhost
          gather_facts: false
          vars: {shared: {list: [1, 2]}, dry: true, level: 1,
                 map: {kind: ConfigMap, metadata: {name: a}, name: which the filter deletes}}
          handlers:
            - {name: in handler, debug: {msg: "{{ level }}"}, register: r_handler}
          tasks:
            - {name: in loop, set_fact: {sum: "{{ sum | default(0) | int + item }}"},
               loop: "{{ shared.list }}", register: r_loop, changed_when: item == 2,
               notify: in handler, loop_control: {extended: true, index_var: index}}
            - meta: flush_handlers
            - {name: in until, debug: {msg: again}, register: r_until, retries: 2, delay: 0,
               until: false, ignore_errors: true}
            - block: [{name: in fail, fail: {msg: "{{ text }}"}}]
              rescue: [{name: in rescue, debug: {var: ansible_failed_result.msg}, register: r_res}]
            - {name: in item fails, assert: {that: item > 1}, with_items: [1, 2],
               register: r_assert, ignore_errors: true}
            - {name: in undefined, debug: {msg: "{{ absent }}"}, register: r_undefined,
               ignore_errors: true}
            - {name: in no_log, set_fact: {hidden: "sesame{{ 1 }}"}, no_log: true, register: r_log}
            - {name: in unsafe, set_fact: {copied: ["{{ text }}"]}}
            - {name: in unsafe again, debug: {msg: "{{ copied }}"}, register: r_unsafe}
            - {name: in skipped, command: "false", when: not dry, become: true, register: r_skip}
            - {name: in no items, command: "false", loop: [], register: r_empty}
            - {name: in include, include_tasks: included.yml, loop: [a, b]}
            - {name: in delegated, set_fact: {there: 1}, delegate_to: localhost, register: r_local}
            - {name: fork delegated, debug: {}, delegate_to: other.invalid, register: r_remote}
            - {name: in lookups, register: r_lookups, debug: {msg: "{{ [
                 lookup('template', 'page.j2'), lookup('file', 'page.j2'), lookup('env', 'HOME'),
                 query('dict', shared), query('fileglob', '*.j2'), query('first_found', 'page.j2'),
                 query('indexed_items', [3]), query('list', 1), query('nested', [1], [2]),
                 query('sequence', 'end=2'), query('together', [1], [2]), 'a/b' | basename] }}"}}
            - {name: in stats, set_stats: {data: {a: 1}}, register: r_stats}
            - {name: fork timeout, debug: {}, timeout: 60}
            - block:  # a worker fills in its parents' templates too
                - {name: in block, debug: {msg: "{{ ansible_check_mode }}"}, register: r_first}
                - {name: in change, set_fact: {dry: false, level: 2}, changed_when: true,
                   notify: in handler}
                - {name: fork block, shell: "echo $LEVEL", register: r_block}
              check_mode: "{{ dry }}"
              environment: {LEVEL: "{{ level }}"}
            - meta: flush_handlers
            - {name: fork midway, shell: "cd {{ work }}; echo {{ item }} >> items; cat items",
               when: item > 1, loop: [1, 2, 3], register: r_midway}
            - {name: fork once, debug: {msg: "{{ lookup('pipe', 'echo >> ' ~ work ~ '/once') }}"}}
            - {name: fork write, shell: "cd {{ work }}; echo read: $(wc -l < once) > vars.yml"}
            - {name: in vars, include_vars: "{{ work }}/vars.yml", register: r_vars}
            - {name: fork rewrite, shell: "echo read: anew > {{ work }}/vars.yml"}
            - {name: in vars again, include_vars: "{{ work }}/vars.yml", register: r_vars_again}
            - {name: fork append, debug: {msg: "{{ vars.shared.list.append(3) }}"}}
            - {name: fork setitem, debug: {msg: "{{ vars.shared.get('list').extend([4]) }}"}}
            - {name: fork filter, debug: {msg: "{{ vars.shared.list | meddle }}"}, register: r_f1}
            - {name: fork test, debug: {}, when: vars.shared.list is meddled, register: r_test}
            - {name: fork lookup, debug: {msg: "{{ query('meddle') }}"}, register: r_l1}
            - {name: fork filter, debug: {msg: "{{ [[1, 2]] | map('meddle') }}"}, register: r_f2}
            - {name: fork lookup, debug: {msg: "{{ query('meddle') }}"}, register: r_l2}
            - {name: in after, debug: {msg: "{{ [shared, item | default(0)] }}"}, register: r_after}
            - {name: fork hash, debug:
                 {msg: "{{ vars.map | kubernetes.core.k8s_config_resource_name }}"}}
            - {name: in after hash, debug: {var: map}, register: r_map}
            - {name: in role, include_role: {name: late}}"""
    + RESULTS,
    "map.j2": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ item }}}, data: {{ data }}}",
    "cluster.yml": """
        - hosts: localhost
          gather_facts: false
          module_defaults: {group/kubernetes.core.k8s: {namespace: "{{ space }}"}}
          vars:
            data: {a: b}
            one: &one {kind: ConfigMap, name: one, namespace: "{{ space }}"}
            deployment: {apiVersion: apps/v1, kind: Deployment, metadata: {name: one}, spec:
              {selector: {matchLabels: {a: b}}, template:
                {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}
            secret: {kind: Secret, metadata: {name: one}, stringData: {a: "sesame{{ 1 }}"}}
          tasks:
            - {name: in create, kubernetes.core.k8s: {template: map.j2}, loop: [one, two],
               register: r_create}
            - {name: fork filter, kubernetes.core.k8s: {template: map.j2}, register: r_filter,
               vars: {item: three, data: {a: "{{ [] | meddle | length }}x"}}}
            - {name: in check, k8s: {<<: *one, definition: {data: {a: c}},
               hidden_fields: [metadata.managedFields]}, check_mode: true, diff: true,
               register: r_check}
            - {name: in no_log, k8s: {definition: "{{ secret }}"}, no_log: true, register: r_log}
            - {name: in until, k8s_info: *one, until: r_until.attempts == 2, delay: 0,
               register: r_until, changed_when: r_until.resources | length > 1}
            - {name: in patch, register: r_patch, kubernetes.core.k8s_json_patch:
                 {<<: *one, patch: [{op: add, path: /data/text, value: "{{ text }}"}]}}
            - {name: in service, register: r_service, kubernetes.core.k8s_service:
                 {name: one, ports: [{port: 80}], definition: {spec: {clusterIP: None}}}}
            - {name: in scale, kubernetes.core.k8s_scale: {kind: Deployment, api_version: apps/v1,
               name: absent, replicas: 1}, register: r_scale, ignore_errors: true}
            - {name: in deployment, k8s: {definition: "{{ deployment }}"}}
            - {name: in scaled, kubernetes.core.k8s_scale: {kind: Deployment, api_version: apps/v1,
               name: one, replicas: 0, wait: false}, register: scaled}
            - {name: in replicas, register: r_scaled,
               debug: {msg: "{{ [scaled.changed, scaled.result.spec.replicas] }}"}}
            - {name: in event, register: r_event, operator_sdk.util.k8s_event:
                 {name: one, namespace: "{{ space }}", reason: Seen, message: "{{ text }}",
                  involvedObject: {apiVersion: v1, <<: *one}}}
            - {name: in its text, register: r_text, debug: {msg: "{{ lookup('kubernetes.core.k8s',
               kind='Event', namespace=space, resource_name='one').message }}"}}
            - {name: in info, kubernetes.core.k8s_cluster_info: {}, register: info,
               module_defaults: {group/kubernetes.core.k8s: {}}}
            - {name: in crash, k8s: {definition: [1]}, register: r_crash, ignore_errors: true}
            - {name: in bad argument, k8s: {unknown: 1}, register: r_bad, ignore_errors: true}
            - {name: in warning, k8s_info: {<<: *one, validate_certs: false, verify_ssl: false},
               register: r_warning}
            - {name: in other user, k8s_info: {<<: *one, impersonate_user: nobody},
               register: other, ignore_errors: true}
            - {name: in no kubeconfig, k8s_info: {<<: *one, host: "{{ info.connection.host }}",
               username: a, password: b, validate_certs: false}, register: denied,
               ignore_errors: true}
            - {name: fork environment, k8s_info: *one, environment: {A: a}, register: r_env}
            - {name: in new kind, k8s: {definition: "{{ crd }}", wait: true, wait_sleep: 1,
               wait_condition: {type: Established}}}
            - {name: in its object, register: r_new, k8s:
                 {api_version: "{{ space }}.example.com/v1", kind: Thing, name: one}}
            - {name: in status, register: r_status, operator_sdk.util.k8s_status:
                 {api_version: "{{ space }}.example.com/v1", kind: Thing, name: one,
                  namespace: "{{ space }}", status: {a: 1}}}
            - {name: in requeue, operator_sdk.util.requeue_after: {time: 1h}, register: r_requeue}
            - {name: in lookup, register: r_lookup, debug: {msg: [
               "{{ denied is failed and 'Forbidden' in other.msg }}",
               "{{ query('kubernetes.core.k8s', kind='ConfigMap', namespace=space)[0].data }}"]}}"""
    + RESULTS,
}


async def compare(sites, tmp_path, playbook, inputs=lambda side: {}, **options):
    """Returns the registered results, once they and each task's outcome are the same both ways."""
    seen, outcomes = {}, {}
    for kind, site in sites.items():
        (work := tmp_path / f"side-{kind}").mkdir()
        given = {"work": str(work), "text": "é {{ 6*7 }}", **inputs(work.name)}
        result = await site.run(playbook, timeout=600, inputs=given, **options)
        assert result.failure is None, "\n".join(site.output)
        assert "sesame1" not in str(site.events)
        seen[kind] = comparable(result.facts["statebook_results"], kind)
        tasks = [(one.task, one.status, one.ignored) for one in site.events_of(TaskResult)]
        warnings = [line for line in site.output if line.startswith("[WARNING]")]
        outcomes[kind] = result.stats, tasks, warnings
    assert seen["warm"] == seen["cold"]
    assert outcomes["warm"] == outcomes["cold"]
    assert {one.path for one in sites["cold"].events_of(TaskResult)} == {"cold"}
    causes = sites["warm"].speedups.skipped
    for one in sites["warm"].events_of(TaskResult):
        expected = "forked" if one.task.name.startswith("fork") else "in_place"
        assert one.path == expected, (one.task, causes)
    return seen["warm"]


async def test_control_tasks_give_the_same_results_and_cannot_alter_later_ones(sites, tmp_path):
    seen = await compare(sites, tmp_path, "control.yml")
    assert seen["r_after"]["msg"] == [{"list": [1, 2]}, 0]
    assert seen["r_l2"]["msg"] == seen["r_l1"]["msg"] == seen["r_f1"]["msg"]
    assert seen["r_unsafe"]["msg"] == ["é {{ 6*7 }}"]
    assert seen["r_block"]["stdout"] == "2"


@pytest.mark.long
async def test_kubernetes_modules_give_the_same_results(sites, tmp_path, control_plane, cluster):
    shutil.copytree(SDK, sites["warm"].root / "collections/ansible_collections/operator_sdk")

    def inputs(side):
        space = f"in-place-{side}"
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": space}})
        crd = f"""
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {{name: things.{space}.example.com}}
            spec:
              group: {space}.example.com
              scope: Namespaced
              names: {{kind: Thing, plural: things}}
              versions:
                - {{name: v1, served: true, storage: true, subresources: {{status: {{}}}}, schema:
                   {{openAPIV3Schema:
                     {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}
        """
        return {"space": space, "crd": yaml.safe_load(crd)}

    kubeconfig = yaml.safe_load(control_plane.kubeconfig.read_text())
    seen = await compare(sites, tmp_path, "cluster.yml", inputs, kubeconfig=kubeconfig)
    assert seen["r_lookup"]["msg"] == [True, {"a": "b", "text": "é {{ 6*7 }}"}]
    assert seen["r_crash"]["failed"]
    assert seen["r_scaled"]["msg"] == [True, 0]
    assert seen["r_text"]["msg"] == "é {{ 6*7 }}"


async def test_a_task_does_not_depend_on_an_earlier_ones_certificate_file(
    site, tmp_path, control_plane
):
    """As when a role that writes credentials to a temporary file is included twice."""
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    for name in ("first", "second"):
        (tmp_path / name).write_bytes(base64.b64decode(server["certificate-authority-data"]))
    login = {"host": server["server"], "api_key": user["token"]}
    tasks = f"""
        - k8s_info: {{<<: &login {login}, kind: Namespace, ca_cert: {tmp_path}/first}}
        - file: {{path: {tmp_path}/first, state: absent}}
        - k8s_info: {{<<: *login, kind: Namespace, name: default, ca_cert: {tmp_path}/second}}
          environment: {{FORKS: "and so connects again"}}
          register: found
        - set_fact: {{statebook_found: "{{{{ found.resources[0].metadata.name }}}}"}}
    """
    assert (await site.facts(tasks))["statebook_found"] == "default"


async def test_the_runs_timeout_ends_a_task_in_place(site):
    endless = "- {name: Spin, debug: {}, until: false, retries: 1000, delay: 60}"
    failure = (await site.tasks(endless, timeout=3)).failure
    assert failure.interrupted and failure.message.startswith("timed out after 3s")


async def test_the_next_task_waits_until_a_fact_is_saved(site, tmp_path):
    async def save(facts):
        await asyncio.sleep(0.2)  # long enough for a task that does not wait
        (tmp_path / "saved").write_text(facts["statebook_external_id"])

    tasks = f"""
        - set_fact: {{statebook_external_id: one}}
        - set_fact: {{statebook_seen: "{{{{ lookup('file', '{tmp_path}/saved') }}}}"}}
    """
    assert (await site.facts(tasks, save=save))["statebook_seen"] == "one"
    assert {one.path for one in site.events_of(TaskResult)} == {"in_place"}


async def test_a_play_on_several_hosts_forks_and_the_cause_is_known(site):
    hosts = play('- {add_host: {name: "{{ item }}", groups: pair}, loop: [a, b]}')
    write(site.root, {"pair.yml": hosts + play("- {debug: {}, when: false}", "pair")})
    await site.run("pair.yml")
    assert [one.path for one in site.events_of(TaskResult)] == ["forked"] * 3
    assert ("tasks in place", "a play has several hosts") in site.speedups.skipped


async def test_tasks_in_place_can_be_turned_off(tmp_path, programs):
    async with open_site("warm", tmp_path, in_place=False) as site:
        await site.facts("- debug: {}")
    assert [one.path for one in site.events_of(TaskResult)] == ["forked"]
