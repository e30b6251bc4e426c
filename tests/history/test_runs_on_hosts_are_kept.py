"""Neither a clean-up nor a tolerated failure is a routine run that the next may overwrite."""

import pytest

from statebook.history.playbook_run import PlaybookRun, RunResult, RunStatus
from statebook.history.specs import spec_of
from statebook.lifecycle.counts import Counts
from statebook.lifecycle.record import RunRecord
from statebook.lifecycle.tracker import Reason, Tracker
from tests.history.records import spec


def test_a_run_for_hosts_that_left_is_not_routine():
    obj = {"apiVersion": "v1", "kind": "Site", "metadata": {"name": "one", "uid": "1"}}
    assert not spec_of(obj, RunRecord("a", "Created", Reason.HOSTS_REMOVED, Tracker(1), 0)).routine


@pytest.mark.parametrize("counts", [Counts(failed=1), Counts(unreachable=1)])
def test_a_routine_run_that_lost_a_host_is_eventful(counts):
    status = RunStatus(RunResult.SUCCEEDED, counts=counts)
    assert not PlaybookRun(spec("a", routine=True), status).uneventful
