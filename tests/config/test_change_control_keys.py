"""The keys `approval` and `drift` of watches.yaml."""

import pytest

from statebook.config.watch import History
from statebook.lifecycle.changes.values import ApprovalRules, Change

STATES = "states: {Initial: a.yml, Created: b.yml}\n"


def test_the_keys_are_read_and_are_no_part_of_the_revision(folder):
    keys = "approval: {for: Update, selector: {matchLabels: {env: prod}}}\ndrift: report"
    watch, plain = folder.watch(STATES + keys), folder.watch(STATES)
    assert watch.rules.approval == ApprovalRules(frozenset({Change.UPDATE}), "env=prod")
    assert (watch.rules.report_drift, watch.revision) == (True, plain.revision)


@pytest.mark.parametrize(
    ("keys", "history"),
    [
        ("approval: {for: Create}", History()),
        ("drift: report", History()),
        ("drift: report\nhistory: {keep: 3}", History(keep=3)),
        ("drift: repair", None),
    ],
)
def test_previews_imply_history(folder, keys, history):
    assert folder.watch(STATES + keys).history == history


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        ("approval: {}", "for"),
        ("approval: true", "approval"),
        ("approval: {for: []}", "approval.for"),
        ("approval: {for: [Create, Updat]}", 'did you mean "Update"'),
        ("approval: {for: Delete}", "Delete needs a DeletionRequested playbook"),
        ("approval: {for: Create, selector: {env: prod}}", '"env" in approval.selector'),
        ("approval: {for: Create, selector: {matchLabels: {env: 'a,b'}}}", "a,b"),
        ("approval: {for: Create, selector: {matchLabels: {'a\"b': c}}}", "approval.selector"),
        (
            "approval: {for: Create, selector: {matchExpressions: [{key: a, operator: NotIn}]}}",
            "needs `values`",
        ),
        ("drift: reprot", 'did you mean "report"'),
        ("drift: false", "drift"),
    ],
)
def test_a_mistake_is_named(folder, keys, mistake):
    (line,) = folder.mistakes(STATES + keys)
    assert "watches.yaml:5" in line
    assert mistake in line


@pytest.mark.parametrize(("key", "value"), [("approval", "{for: Create}"), ("drift", "report")])
def test_an_operator_sdk_entry_is_refused_by_name(folder, key, value):
    (line,) = folder.mistakes(f"playbook: a.yml\n{key}: {value}")
    assert f"`{key}` needs an entry with `states`" in line
