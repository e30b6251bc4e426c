"""The key `rollout` of watches.yaml."""

import pytest

from statebook.lifecycle.rollout.values import RolloutRules

KEYS = "states: {Initial: a.yml, Created: b.yml}\nrollout: {%s}"


def test_by_default_one_object_goes_at_a_time_and_one_failure_halts(folder):
    assert folder.watch(KEYS % "").rules.rollout == RolloutRules("", 1, False, 1)


def test_the_keys_are_read_and_are_no_part_of_the_revision(folder):
    paced = folder.watch(KEYS % "first: {matchLabels: {ring: canary}}, atOnce: 10%, haltAfter: 2")
    plain = folder.watch(KEYS.partition("\n")[0])
    assert paced.rules.rollout == RolloutRules("ring=canary", 10, True, 2)
    assert (plain.rules.rollout, plain.revision) == (None, paced.revision)


@pytest.mark.parametrize(
    ("written", "objects", "turns"),
    [("3", 1000, 3), ("10%", 100, 10), ("10%", 29, 2), ("10%", 4, 1), ("100%", 7, 7)],
)
def test_a_share_is_rounded_down_but_never_to_nothing(folder, written, objects, turns):
    assert folder.watch(KEYS % f"atOnce: {written}").rules.rollout.turns(objects) == turns


@pytest.mark.parametrize(
    ("keys", "mistake"),
    [
        *((f"atOnce: {bad}", "nor a share from 1%") for bad in (0, "0%", "101%", 0.5, "yes", -1)),
        ("haltAfter: 0", "rollout.haltAfter"),
        ("haltAfter: 10%", "rollout.haltAfter"),
        ("atonce: 2", 'did you mean "atOnce"'),
        ("first: {ring: canary}", 'unknown key "ring" in rollout.first'),
        ("first: {matchExpressions: [{key: ring, operator: In}]}", "needs `values`"),
    ],
)
def test_a_mistake_is_named(folder, keys, mistake):
    (line,) = folder.mistakes(KEYS % keys)
    assert "watches.yaml:5" in line
    assert mistake in line


def test_an_operator_sdk_entry_is_refused_by_name(folder):
    (line,) = folder.mistakes("playbook: a.yml\nrollout: {atOnce: 1}")
    assert "`rollout` needs an entry with `states`" in line
