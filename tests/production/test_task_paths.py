"""The metrics say how tasks were run."""

import pytest

from tests.harness.scripted import states
from tests.production.replicas import metric


@pytest.mark.long
@pytest.mark.parametrize("in_place", ["", "false"])
def test_tasks_are_counted_by_path(in_place, new_project, start_replica, namespace):
    project = new_project({"App": {"states": states("Initial")}})
    operator = start_replica(project.watches_file, env={"STATEBOOK_IN_PLACE_TASKS": in_place})
    project.subject("App", namespace).create().ready()
    assert bool(metric(operator, "statebook_tasks_total", path="in_place")) == (not in_place)
    assert metric(operator, "statebook_tasks_total") > 0
    assert not metric(operator, "statebook_tasks_total", path="cold")
