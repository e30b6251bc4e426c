"""What goes into a run and what comes out. A cold run is dear, so it gets the essentials."""

import base64
import sys
import tempfile
from types import MappingProxyType

import pytest
import pytest_asyncio

from statebook.config.watch import Role
from tests.execution.projects import open_site, play, write

pytestmark = pytest.mark.asyncio(loop_scope="module")
both = pytest.mark.parametrize("site", ["warm", "cold"], indirect=True)

FILES = {
    "roles/greet/tasks/main.yml": "- set_fact: {statebook_message: main}",
    "roles/greet/tasks/other.yml": """
        - set_fact:
            statebook_message: other
            statebook_gathered: "{{ ansible_facts | length > 0 }}"
            statebook_python: "{{ ansible_python_interpreter }}"
            statebook_shared: "{{ shared }}"
    """,
    "group_vars/all.yml": "shared: from the root",
    "playbooks/connection_plugins/broken.py": """
        from ansible.errors import AnsibleConnectionFailure
        from ansible.plugins.connection import ConnectionBase
        class Connection(ConnectionBase):
            transport = "broken"
            def _connect(self, *args, **kwargs):
                raise AnsibleConnectionFailure("no route")
            exec_command = put_file = fetch_file = _connect
            def close(self): pass
    """,
}
TWO_HOSTS = play('- {add_host: {name: "{{ item }}", groups: pair}, loop: [a, b]}')


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sites(tmp_path_factory, programs):
    root = write(tmp_path_factory.mktemp("project"), FILES)
    async with open_site("warm", root) as warm, open_site("cold", root) as cold:
        yield {"warm": warm, "cold": cold}


@pytest.fixture
def site(sites, request):
    return sites[getattr(request, "param", "warm")]


@both
async def test_inputs_stay_text_with_their_keys_and_types_and_vars_are_templates(site):
    spec = {
        "{{ 6*7 }}": "{{ 6*7 }}",
        "lookup": ["{{ lookup('env', 'PATH') }}", "{% raw %}", "{# #}"],
        "camelCase": ["123", 123, "true", True, "null", None, 1.5, "1e3", "[1]", "2020-01-01", ""],
        "<<": {"=": "é\U0001f600\x00\r\n  x ", "!unsafe": {}},
    }
    facts = await site.facts(
        """
        - command: {argv: [echo, "{{ statebook.spec.lookup[0] }}"]}
          register: echoed
        - set_fact:
            statebook_spec: "{{ statebook.spec }}"
            statebook_rest: ["{{ echoed.stdout }}", "{{ derived }}", "{{ both }}"]
        """,
        inputs={"statebook": MappingProxyType({"spec": spec}), "both": "input"},
        vars={"derived": "<{{ statebook.spec.lookup[0] }}>", "both": "var"},
    )
    assert facts["statebook_spec"] == spec
    assert facts["statebook_rest"] == [spec["lookup"][0], f"<{spec['lookup'][0]}>", "var"]


@both
async def test_the_last_value_of_a_fact_wins_and_is_kept_after_a_failure(site):
    result = await site.tasks(
        """
        - set_fact: {statebook_message: first, statebook_hidden: first, other: 1}
        - include_role: {name: greet}
        - {set_fact: {statebook_item: "n{{ item }}"}, loop: [1, 2]}
        - block: [fail: {msg: rescued}]
          rescue: [{set_fact: {statebook_hidden: "{{ 'x' * 900000 }}"}, no_log: true}]
        - {fail: {msg: ignored}, ignore_errors: true}
        - block: [{name: Create role, fail: {msg: connection refused}}]
          always: [{block: [fail: {msg: later}], rescue: [debug: {}]}]
        """,
        hosts="all",
        vars={"statebook_item": "an extra var of the same name"},
    )
    assert result.failure.message == (
        'task "Create role" (playbooks/test.yml:10) failed: connection refused'
    )
    assert not result.failure.interrupted
    assert result.facts == {
        "statebook_message": "main",
        "statebook_hidden": "x" * 900000,
        "statebook_item": "n2",
    }
    assert (result.stats["failures"], result.stats["ignored"]) == (1, 1)


async def test_rescued_and_ignored_failures_are_not_failures(site):
    result = await site.tasks("""
        - {block: [fail: {}], rescue: [debug: {}]}
        - {fail: {}, ignore_errors: true}
        - {ping: {}, vars: {ansible_connection: broken}, ignore_unreachable: true}
    """)
    assert result.failure is None
    assert (result.stats["rescued"], result.stats["ignored"]) == (1, 2)


@both
async def test_a_role_runs_on_localhost_without_gathering_facts(site):
    assert (await site.run(Role("greet", "other"))).facts == {
        "statebook_message": "other",
        "statebook_gathered": False,
        "statebook_python": sys.executable,
        "statebook_shared": "from the root",
    }


async def test_a_role_can_be_named_by_its_path(site):
    result = await site.run(Role(str(site.root / "roles/greet")))
    assert result.facts == {"statebook_message": "main"}


@both
async def test_the_next_task_waits_for_a_save(site, tmp_path):
    saved = []

    async def save(facts):
        saved.append(dict(facts))
        (tmp_path / "record").write_text(f"saved {len(saved)}")

    facts = await site.facts(
        """
        - {set_fact: {statebook_external_id: db-1}, no_log: true}
        - set_fact: {statebook_seen: "{{ lookup('file', record) }}", statebook_external_id: db-1}
        - set_fact: {statebook_status: {phase: a}}
        """,
        save=save,
        inputs={"record": str(tmp_path / "record")},
    )
    assert facts["statebook_seen"] == "saved 1"
    assert saved == [
        {"statebook_external_id": "db-1"},
        {"statebook_external_id": "db-1", "statebook_status": {"phase": "a"}},
    ]


async def test_a_failed_save_ends_the_run_and_cannot_be_rescued(site):
    async def save(facts):
        raise RuntimeError("the object is gone")

    result = await site.tasks(
        """
        - block: [set_fact: {statebook_external_id: db-1}, set_fact: {statebook_went_on: 1}]
          always: [set_fact: {statebook_went_on: 2}]
        """,
        save=save,
    )
    assert (result.failure.message, result.failure.interrupted) == ("the object is gone", False)
    assert result.facts == {"statebook_external_id": "db-1"}


@pytest.mark.parametrize(
    ("tasks", "hosts", "expected"),
    [
        ("- debug: {}", "nobody", 'no host matched "nobody"'),
        ("- debug: {}\n  bad: [", "localhost", "playbooks/test.yml:"),
        ("- no.such.module: {}", "localhost", "playbooks/test.yml:4: couldn't resolve module"),
        ("- import_role: {name: absent}", "localhost", "'absent' was not found"),
        ("- include_role: {name: absent}", "localhost", "'absent' was not found"),
        ("- include_tasks: absent.yml", "localhost", "absent.yml"),
        ("- debug: {msg: '{{ absent }}'}", "localhost", "'absent' is undefined"),
        ("- {fail: {msg: private}, no_log: true}", "localhost", "hidden by no_log"),
        ("- {fail: {}, loop: [private], no_log: true}", "localhost", "an item: the cause is hid"),
        ("- shell: echo why >&2; exit 3", "localhost", ": why"),
        (
            "- {fail: {msg: 'bad {{ item }}'}, loop: [1, 2, 3], when: item > 1}",
            "localhost",
            '(playbooks/test.yml:4) failed: item "2" (and 1 more): bad 2',
        ),
        (
            "- {ping: {}, vars: {ansible_connection: broken}}",
            "localhost",
            "(playbooks/test.yml:4) could not reach localhost: ",
        ),
        ("- set_fact: {statebook_a: \"{{ 'x' * 3000000 }}\"}", "localhost", "larger than 2 MiB"),
        (f"- set_fact: {{statebook_a: {'[' * 66}{']' * 66}}}", "localhost", "more than 64 levels"),
        (
            f"- set_fact: { ({f'statebook_{n}': n for n in range(65)}) }",
            "localhost",
            "than 64 facts",
        ),
        ("- set_fact: {statebook_a: .inf}", "localhost", "which JSON cannot express"),
    ],
    ids=lambda value: value[:20],
)
async def test_a_failure_names_its_cause(site, tasks, hosts, expected):
    failure = (await site.tasks(tasks, hosts)).failure
    assert expected in failure.message
    assert not failure.interrupted


async def test_a_missing_role_fails_in_the_same_words_each_time(site):
    first, second = [(await site.run(Role("absent"))).failure for _ in range(2)]
    assert "'absent' was not found" in first.message
    assert first == second


async def test_hosts_may_agree_on_a_fact_but_not_disagree(site):
    saved = []

    async def save(facts):
        saved.append(facts["statebook_external_id"])

    tasks = """
        - set_fact: {statebook_message: one}
        - set_fact: {statebook_message: two}
        - set_fact: {statebook_external_id: "{{ inventory_hostname }}"}
    """
    write(site.root, {"pair.yml": TWO_HOSTS + play(tasks, "pair")})
    result = await site.run("pair.yml", save=save)
    assert result.failure.message == "hosts a and b disagree on statebook_external_id"
    assert result.facts == {"statebook_message": "two"}
    assert len(saved) == 1


@both
async def test_secrets_are_masked_and_never_in_process_arguments(site):
    secret = "s3cr3t 'pass\"word"
    result = await site.tasks(
        """
        - set_fact: {statebook_pid: "{{ lookup('pipe', 'cat /proc/$PPID/cmdline || true') }}"}
        - debug: {msg: "{{ password }} {{ ('user:' ~ password) | b64encode }}"}
        - {name: Log in, fail: {msg: "{{ password }} or {{ password | b64encode }} is wrong"}}
        """,
        inputs={"password": secret},
        secrets=frozenset({secret, "6"}),
        arguments=("-vv",),
    )
    assert result.failure.message == (
        'task "Log in" (playbooks/test.yml:6) failed: ******** or ******** is wrong'
    )
    shown = "\n".join([*site.output, result.facts["statebook_pid"]])
    assert "s3cr3t" not in shown
    assert base64.b64encode(f"user:{secret}".encode()).decode()[8:-4] not in shown
    assert any("********" in line and "msg" in line for line in site.output)


@both
async def test_arguments_and_ansible_variables_are_honoured(site):
    facts = await site.facts(
        """
        - {set_fact: {statebook_skipped: 1}, tags: other}
        - set_fact: {statebook_seen: ["{{ ansible_check_mode }}", "{{ ansible_forks | string }}x"]}
        """,
        arguments=("--check", "--skip-tags", "other"),
        environment={"ANSIBLE_FORKS": "7"},
    )
    assert facts == {"statebook_seen": [True, "7x"]}


async def test_a_run_starts_under_a_tmpdir_too_long_for_a_socket(tmp_path, monkeypatch, programs):
    deep = tmp_path / ("long" * 20)
    deep.mkdir()
    monkeypatch.setenv("TMPDIR", str(deep))
    monkeypatch.setattr(tempfile, "tempdir", None)
    async with open_site("cold", tmp_path) as site:
        assert await site.facts("- set_fact: {statebook_ran: true}") == {"statebook_ran": True}


async def test_a_kubeconfig_is_the_only_way_to_the_cluster(site, monkeypatch):
    for name in ("K8S_AUTH_HOST", "KUBERNETES_SERVICE_HOST", "FROM_THE_OPERATOR"):
        monkeypatch.setenv(name, "set")
    facts = await site.facts(
        """
        - {command: env, register: printed}
        - set_fact:
            statebook_env: "{{ printed.stdout_lines }}"
            statebook_config: "{{ lookup('file', lookup('env', 'KUBECONFIG')) | from_json }}"
        """,
        kubeconfig={"kind": "Config"},
        environment={"http_proxy": "http://127.0.0.1:9", "no_proxy": "internal"},
    )
    seen = dict(line.partition("=")[::2] for line in facts["statebook_env"])
    assert facts["statebook_config"] == {"kind": "Config"}
    assert seen["K8S_AUTH_KUBECONFIG"] == seen["KUBECONFIG"]
    assert (seen["FROM_THE_OPERATOR"], seen["no_proxy"]) == ("set", "internal,127.0.0.1")
    assert not {"K8S_AUTH_HOST", "KUBERNETES_SERVICE_HOST"} & seen.keys()
