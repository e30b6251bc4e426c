"""`protect` keeps its promise under every interleaving, up to a number of disturbances."""

import pytest

from statebook.lifecycle import protection, waiting
from tests.model.family import STRANDED, Family
from tests.model.search import explore
from tests.model.test_model import EXTRA

pytestmark = pytest.mark.model

TAKING_OVER = {"settled": ("old",), "only": ("create", "delete")}
FAMILIES = {
    "a new user": ({}, 3),
    "one user goes as another comes": (TAKING_OVER, 3),
    "a settled user": ({"settled": ("old",), "newcomers": ()}, 3),
    "a switch": ({"settled": ("old",), "newcomers": (), "parents": ("p", "q")}, 2),
}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.long] * ("another" in name)) for name in FAMILIES],
)
def test_no_user_is_left_with_an_upstream_and_no_parent(name):
    options, bound = FAMILIES[name]
    report = explore(Family(**options), bound + EXTRA)
    print(f"{name}: {report.states:,} states within {bound + EXTRA} disturbances")
    assert report.counterexample is None, f"\n{report.counterexample}"
    assert report.states > 100


def test_a_run_that_did_not_wait_to_be_admitted_would_leave_one(monkeypatch):
    monkeypatch.setattr(waiting, "not_admitted", lambda seen: [])
    assert explore(Family(only=("create", "delete")), 2).counterexample.rule == STRANDED


@pytest.mark.long
def test_removing_the_finalizer_without_a_mark_would_leave_one():
    def hasty(obj, finalizer, users, _):
        return {} if users else protection.unprotecting(obj, [finalizer])

    assert explore(Family(**TAKING_OVER, reviewed=hasty), 3).counterexample.rule == STRANDED
