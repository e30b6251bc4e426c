"""Mistakes in connectionSecret, vaultPassword and serviceAccount are named, with their line."""

import pytest

STATES = "states: {Initial: a.yml}\n"
MAP = "dependencies: {admin: {kind: ConfigMap, name: a}}\n"


@pytest.mark.parametrize(
    ("keys", "told"),
    [
        (STATES + "connectionSecret: {}", ":5: connectionSecret needs `nameFrom` or `suffix`"),
        (STATES + "connectionSecret: {suffix: _X}", "cannot end a Secret's name"),
        (STATES + "serviceAccount: {}", "needs `nameFrom` or `default`"),
        (STATES + "serviceAccount:", "serviceAccount needs"),
        (STATES + "serviceAccount: {namespaceFrom: spec.x}", 'unknown key "namespaceFrom"'),
        (STATES + MAP + "vaultPassword: {dependency: admn, key: k}", 'did you mean "admin"'),
        (STATES + MAP + "vaultPassword: {dependency: admin, key: k}", "must be a Secret"),
        ("playbook: a.yml\nserviceAccount: {default: a}", "`serviceAccount` needs an entry with"),
        ("playbook: a.yml\nconnectionSecret: {}", "`connectionSecret` needs an entry with"),
        ("playbook: a.yml\nvaultPassword: {}", "ANSIBLE_VAULT_PASSWORD_FILE"),
    ],
)
def test_a_mistake_is_told_once(folder, keys, told):
    [mistake] = folder.mistakes(keys)
    assert told in mistake
