"""Change control keeps its promises under every interleaving, up to a number of disturbances."""

import os

import pytest

from statebook.lifecycle.changes import previews
from statebook.lifecycle.changes.values import Change
from tests.model.approvals import UNAPPROVED, Approvals
from tests.model.search import explore

pytestmark = pytest.mark.model

EXTRA = int(os.environ.get("MODEL_EXTRA", "0"))
BACK_AND_FORTH = {"changes": (Change.UPDATE,), "only": ("rotate", "replay")}
SYSTEMS = {
    "every change": ({}, 2),
    "only updates, some harmless": ({"changes": (Change.UPDATE,), "secret_matters": False}, 2),
    "only the two ends": ({"changes": (Change.CREATE, Change.DELETE)}, 2),
    "drift is reported": ({"changes": (Change.UPDATE,), "report_drift": True}, 2),
    # The same plan comes round again only after four changes.
    "a Secret goes back and forth": (BACK_AND_FORTH, 5),
}


LONG = ("every change", "only the two ends", "a Secret goes back and forth")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.long] * (n in LONG)) for n in SYSTEMS]
)
def test_no_interleaving_breaks_a_promise(name):
    options, bound = SYSTEMS[name]
    report = explore(Approvals(**options), bound + EXTRA)
    print(f"{name}: {report.states:,} states within {bound + EXTRA} disturbances")
    assert report.counterexample is None, f"\n{report.counterexample}"
    assert report.states > 500


def test_an_operator_without_the_gate_would_break_one():
    found = explore(Approvals((Change.UPDATE,), gates=False), 1).counterexample
    assert found.rule == UNAPPROVED


def test_an_id_that_follows_from_the_change_alone_would_break_one(monkeypatch):
    monkeypatch.setattr(previews, "digest", lambda content: str(hash(str(content[0]))))
    found = explore(Approvals(**BACK_AND_FORTH), 5).counterexample
    assert found.rule == UNAPPROVED
