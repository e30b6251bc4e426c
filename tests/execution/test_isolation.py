"""Nothing passes from one run to the next, and a project's own settings hold."""

import json

import pytest

from tests.execution.projects import PROBE, open_site, play, write

FILES = {
    "ansible.cfg": """
        [defaults]
        inventory = hosts.yml
        roles_path = vendor
        library = library
        callback_plugins = callbacks
        fact_caching = jsonfile
        fact_caching_connection = cache
        log_path = ansible.log
    """,
    "hosts.yml": "all: {vars: {from_inventory: true}}",
    "library/probe.py": PROBE,
    "callbacks/own.py": """
        from ansible.plugins.callback import CallbackBase
        class CallbackModule(CallbackBase):
            def v2_playbook_on_stats(self, stats):
                self._display.display("own callback")
    """,
    "vendor/vendored/tasks/main.yml": "- set_fact: {found: [vendored]}",
    "roles/own/tasks/main.yml": "- set_fact: {found: \"{{ found + ['own'] }}\"}",
    "collections/ansible_collections/my/things/roles/thing/tasks/main.yml": """
        - set_fact: {found: "{{ found + ['thing'] }}"}
    """,
    "playbooks/filter_plugins/sticky.py": """
        import hashlib, multiprocessing, os, sys
        def stick(value):
            before = [getattr(sys, "stuck", None), os.environ.get("STUCK")]
            sys.stuck = os.environ["STUCK"] = value
            return before
        def rpc_key(_):
            return hashlib.sha256(multiprocessing.current_process().authkey).hexdigest()
        class FilterModule:
            def filters(self):
                return {"stick": stick, "rpc_key": rpc_key}
    """,
    "playbooks/look.yml": play("""
        - {probe: {}, register: probed}
        - set_fact:
            statebook_leftovers:
              input: "{{ statebook.removed | default(None) }}"
              var: "{{ only_first | default(None) }}"
              fact: "{{ remembered | default(None) }}"
              host: "{{ groups.added | default(None) }}"
              env: "{{ [lookup('env', 'ONLY_FIRST'), probed.env.ONLY_FIRST | default('')] }}"
              process: "{{ 'value' | stick }}"
              file: "{{ query('fileglob', probed.env.TMPDIR ~ '/left*') }}"
            statebook_random:
              ["{{ probed.random }}", "{{ (10 ** 15) | random }}", "{{ 0 | rpc_key }}"]
            statebook_forked: "{{ probed.forked }}"
            statebook_kubeconfig: "{{ probed.env.KUBECONFIG | default(None) }}"
            statebook_inventory: "{{ from_inventory }}"
            statebook_collections: "{{ lookup('config', 'COLLECTIONS_PATHS') }}"
        - {set_fact: {remembered: true, cacheable: true}}
        - {add_host: {name: extra, groups: added}}
        - {command: "touch {{ probed.env.TMPDIR }}/leftover"}
        - {include_role: {name: "{{ item }}"}, loop: [vendored, own, my.things.thing]}
        - set_fact: {statebook_roles: "{{ found }}"}
    """),
}
NOTHING = {
    **dict.fromkeys(["input", "var", "fact", "host"]),
    "env": ["", ""],
    "process": [None, None],
    "file": [],
}


@pytest.mark.parametrize("kind", ["warm", "cold"])
async def test_nothing_passes_between_runs_or_stays_on_disk(kind, tmp_path, monkeypatch, programs):
    root, home = write(tmp_path / "project", FILES), tmp_path / "home"
    home.mkdir()
    files = set(tmp_path.rglob("*"))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    for name in ("KUBECONFIG", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    async with open_site(kind, root) as site:
        first = await site.run(
            "playbooks/look.yml",
            inputs={"statebook": {"removed": "here"}},
            vars={"only_first": "here"},
            environment={"ONLY_FIRST": "here"},
            kubeconfig={"users": [{"user": {"token": "first-token"}}]},
        )
        second = await site.run("playbooks/look.yml", inputs={"statebook": {}})
        assert {path.name for path in site.runs_folder.iterdir()} <= {"launcher"}

    assert (first.failure, second.failure) == (None, None)
    assert json.dumps(first.facts["statebook_leftovers"]).count("here") == 4
    left = second.facts["statebook_leftovers"]
    assert {name: value or NOTHING[name] for name, value in left.items()} == NOTHING
    assert first.facts["statebook_kubeconfig"]
    assert not second.facts["statebook_kubeconfig"]
    assert not set(first.facts["statebook_random"]) & set(second.facts["statebook_random"])
    assert first.facts["statebook_forked"] is second.facts["statebook_forked"] is (kind == "warm")
    assert set(tmp_path.rglob("*")) == files

    assert second.facts["statebook_roles"] == ["vendored", "own", "thing"]
    assert second.facts["statebook_inventory"] is True
    assert any(p.endswith("statebook/collections") for p in second.facts["statebook_collections"])
    assert "own callback" in site.output
