"""`check` warns of tasks that a preview really runs, and of keys that can have no effect."""

import pytest

from statebook.config.load import load_project
from statebook.review.project import review
from tests.authoring.files import playbook, write

FORCED = "{command: date, check_mode: false}"
FILES = {
    "forced.yml": playbook(
        "command: date", FORCED, "{block: [{file: {path: /a}}], check_mode: 'no'}"
    ),
    "quiet.yml": playbook(
        "{command: date, check_mode: true}",
        "{command: date, check_mode: false, changed_when: false}",
        "{command: date, check_mode: false, when: not statebook.preview}",
        "{kubernetes.core.k8s_info: {kind: Pod}, check_mode: false}",
        "{stat: {path: /a}, check_mode: false}",
    ),
    "free.yml": playbook(FORCED),
    "watches.yaml": """
        - {group: a.test, version: v1, kind: Gated, approval: {for: Create},
           states: {Initial: forced.yml, Created: quiet.yml}, drift: report, rollout: {}}
        - {group: a.test, version: v1, kind: Free, states: {Initial: free.yml}}
        - group: a.test
          version: v1
          kind: Once
          states: {Initial: quiet.yml}
          drift: report
          rollout: {}
    """,
}


@pytest.fixture(scope="module")
def found(tmp_path_factory, programs):
    root = write(tmp_path_factory.mktemp("changes"), FILES)
    findings = review(load_project(root / "watches.yaml"))
    assert all(each.warning for each in findings)
    return [str(each).removeprefix(f"{root}/") for each in findings]


def test_a_task_that_would_act_before_approval_is_named(found):
    lines = [line for line in found if "check_mode" in line]
    assert [line.partition(": ")[0] for line in lines] == ["forced.yml:5", "forced.yml:6"]
    assert "really run in a preview before anyone has approved it" in lines[0]


def test_a_kind_that_never_runs_again_has_no_drift_and_no_rollout(found):
    assert [line.partition(",")[0] for line in found if "no settled state" in line] == [
        "watches.yaml:8: warning: no drift is ever reported",
        "watches.yaml:9: warning: there is nothing to roll out",
    ]
