"""The key `hosts` of watches.yaml."""

import pytest

KEYS = """\
states: {Initial: a.yml}
dependencies:
  ssh: {kind: Secret, name: ssh}
  list: {kind: ConfigMap, name: list}
  pool: {apiVersion: a.example.com/v1, kind: Pool, name: pool, fields: [status.size]}
hosts: {%s}
"""
BASE = "from: spec.hosts, credentials: ssh"


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        ("from: spec.hosts", 'hosts needs "credentials"'),
        ("from: spec.hosts, credentials: shh", 'unknown dependency "shh"'),
        ("from: spec.hosts, credentials: list", "list must be a Secret"),
        ("from: hosts, credentials: ssh", "must be a field of spec or status"),
        ("from: dependencies.ssh.hosts, credentials: ssh", "cannot be a Secret's"),
        ("from: dependencies.pool.status.hosts, credentials: ssh", "the `fields` of pool"),
        (f"{BASE}, tolerate: 101%", "neither a number of hosts nor a share"),
        (f"{BASE}, tolerate: -1", "neither a number of hosts nor a share"),
        (f"{BASE}, hostKeys: firstuse", 'did you mean "firstUse"'),
        (f"{BASE}, jump: -oProxyCommand=true", "is not a plain name"),
        (f"{BASE}, user: a b", "is not a plain name"),
        (f"{BASE}, removed: c.yml", '"c.yml" does not exist'),
    ],
)
def test_a_mistake_is_named(folder, keys, mistake):
    (line,) = folder.mistakes(KEYS % keys)
    assert "watches.yaml:9" in line
    assert mistake in line


def test_an_operator_sdk_entry_is_refused_by_name(folder):
    (line,) = folder.mistakes(f"playbook: a.yml\nhosts: {{{BASE}}}")
    assert "`hosts` needs an entry with `states`" in line


def test_the_removed_playbook_is_in_the_revision_and_serves_a_deletion(folder):
    watch = folder.watch(KEYS % f"{BASE}, removed: b.yml")
    assert watch.playbooks["DeletionRequested"] == watch.removed
    folder.write({"b.yml": "[] # edited"})
    assert folder.watch(KEYS % f"{BASE}, removed: b.yml").revision != watch.revision


def test_the_defaults_for_hosts_give_way_to_the_projects_settings(folder):
    def settings(keys=""):
        watch = folder.watch(KEYS % BASE + keys)
        ssh = watch.ssh
        return (
            watch.allow_empty_plays,
            ssh.default_pipelining,
            ssh.default_force_handlers,
            ssh.forks,
        )

    assert settings() == (True, True, True, 5)
    config = "[defaults]\nforks = 20\nforce_handlers = no\n[ssh_connection]\npipelining = no"
    folder.write({"ansible.cfg": config})
    assert settings("allowEmptyPlays: false") == (False, False, False, 20)
