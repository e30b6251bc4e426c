"""Durations, facts and the stored record."""

import pytest

from statebook.lifecycle.durations import format_duration, parse_duration
from statebook.lifecycle.facts import Condition, read_facts
from statebook.lifecycle.stored import UnreadableRecordError, read_record, write_record
from statebook.lifecycle.tracker import digest

RUN = {
    "id": "1f2e3d4c",
    "state": "Created",
    "reason": "Drift",
    "inputs": {"generation": 3, "dependencies": "d", "revision": "r"},
    "startedAt": "2026-01-02T03:04:05.678Z",
}
# What released operators have stored. This may gain cases and never change.
FORMAT_1 = {
    "version": 1,
    "state": "Created",
    "previousState": "Creating",
    "transitions": [{"state": "Created", "at": "2026-01-02T03:04:05.001Z"}],
    "message": "made",
    "generation": 3,
    "tracker": RUN["inputs"],
    "change": RUN["inputs"],
    "superseded": True,
    "justImported": True,
    "staleChecksums": True,
    "attempted": True,
    "owned": True,
    "externalId": "db-7",
    "formerId": "db-6",
    "importedAs": "db-5",
    "subject": "a/one",
    "importing": "abc",
    "failures": 2,
    "error": "no",
    "permanent": True,
    "interrupted": True,
    "cause": "no",
    "running": {**RUN, "request": "b"},
    "lastRun": {**RUN, "finishedAt": "2026-01-02T03:04:06.999Z"},
    "nextRun": {"at": "2026-01-02T03:05:00.000Z", "reason": "Retry"},
    "request": "a",
    "visited": ["Initial"],
    "laps": 1,
    "drifts": 1,
    "echoes": 1,
    "children": [
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "resource": "deployments",
            "name": "web",
            "digest": "abc",
            "namespace": "a",
        }
    ],
    "statusFields": ["url"],
    "conditionTypes": ["Backup"],
}


def test_a_record_of_format_1_opens_whole():
    assert write_record(read_record(FORMAT_1)) == FORMAT_1


def test_fields_that_were_added_to_format_1_keep_their_keys():
    added = {"uid": "u", "managers": ["env=prod"], "recordLost": True, "quickPolls": 2}
    assert write_record(read_record(FORMAT_1 | added)) == FORMAT_1 | added


def test_stored_hashes_keep_their_meaning():
    assert digest({"b": 1, "a": "x"}, key="uid") == "74aef464efb7fd3df7d9"
    assert digest("password", key="one") != digest("password", key="another")


@pytest.mark.parametrize("stored", ["x", {}, {"version": 1}, {**FORMAT_1, "nextRun": {"at": 1}}])
def test_a_damaged_record_is_never_read_as_a_new_one(stored):
    with pytest.raises(UnreadableRecordError, match="Repair it"):
        read_record(stored)


@pytest.mark.parametrize(
    ("text", "seconds", "shown"),
    [
        ("1h30m", 5400, "1h30m"),
        ("500ms", 0.5, "500ms"),
        (90, 90, "1m30s"),
        (" 1.5h", 5400, "1h30m"),
    ],
)
def test_durations_are_read_as_go_writes_them(text, seconds, shown):
    assert (parse_duration(text), format_duration(seconds)) == (seconds, shown)


@pytest.mark.parametrize("value", ["1d", "-1s", -1, "", "5 m", True, None, float("nan"), 10**400])
def test_anything_else_is_no_duration(value):
    with pytest.raises(ValueError, match="like 30s"):
        parse_duration(value)


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("next_state", ["Created"], "must be text, not a list"),
        ("requeue_after", "soon", "must be a duration"),
        ("checksums", {"a": {}}, "each checksum must be text"),
        ("checksums", "abc", "must be a mapping"),
        ("permanent_error", "maybe", "true or false"),
        ("external_id", "", "from 1 to 1024"),
        ("external_id", "x" * 1025, "from 1 to 1024"),
        ("status", {"statebook": 1}, "written by Statebook"),
        ("conditions", [{"type": "Ready", "status": True, "reason": "X"}], "written by Statebook"),
        ("conditions", [{"type": "A", "status": "Yes", "reason": "X"}], "True, False or Unknown"),
        ("conditions", [{"type": "A", "status": True, "reason": "two words"}], "one word"),
        ("conditions", [{"type": "A"}], "needs type, status and reason"),
        ("mine", 1, "reserved"),
    ],
)
def test_a_malformed_fact_is_named_and_the_others_are_kept(name, value, problem):
    facts = read_facts({"statebook_message": "kept", f"statebook_{name}": value})
    assert f"statebook_{name}" in facts.problem
    assert problem in facts.problem
    assert facts.message == "kept"


def test_facts_that_ansible_made_text_of_are_understood():
    condition = {"type": "A", "status": "true", "reason": "X"}
    raw = {"permanent_error": "True", "requeue_after": "5", "conditions": [condition]}
    facts = read_facts({f"statebook_{name}": value for name, value in raw.items()})
    assert (facts.permanent_error, facts.requeue_after) == (True, 5)
    assert facts.conditions == (Condition("A", "True", "X"),)


def test_a_long_message_is_masked_before_it_is_cut():
    message = "x" * 1990 + "hunter2-hunter2"
    facts = read_facts({"statebook_message": message}, lambda t: t.replace("hunter2-hunter2", "*"))
    assert facts.message == "x" * 1990 + "*"
