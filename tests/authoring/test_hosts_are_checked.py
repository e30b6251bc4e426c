"""What `check` and `explain` say about hosts."""

from statebook.config.files.mistakes import Mistakes, Place
from statebook.config.load import load_project
from statebook.lifecycle.hosts.values import Contact, HostResult, RecordedHost, Roster
from statebook.review.hosts import host_findings
from statebook.triage.hosts import host_lines
from tests.harness.objects import crd

WATCH = """\
- group: a.example.com
  version: v1
  kind: Site
  states: {%s}
  dependencies: {ssh: {kind: Secret, name: ssh}}
  hosts: {credentials: ssh, %s}
"""


def test_check_names_a_missing_field_and_keys_that_cannot_do_their_job(tmp_path):
    def findings(states, keys):
        file = tmp_path / "watches.yaml"
        file.write_text(WATCH % (states, keys))
        (tmp_path / "a.yml").write_text("[]")
        closed = crd("a.example.com", "Site", status={"type": "object"})
        found = host_findings(load_project(file).watches[0], closed, Place(Mistakes(file), {}))
        return " ".join(each.message for each in found)

    both = "Initial: a.yml, Created: a.yml"
    assert findings(both, "from: spec.hosts, tolerate: 1, removed: a.yml") == ""
    assert "no field status.made" in findings(both, "from: status.made, removed: a.yml")
    assert "add `removed`" in findings(both, "from: spec.hosts")
    assert "never tried again" in findings("Initial: a.yml", "from: spec.hosts, tolerate: 1")


def test_explain_puts_the_hosts_in_trouble_first():
    fine = RecordedHost("a", "a", contact=Contact.MADE, result=HostResult.OK)
    down = RecordedHost("b", "b", 23, result=HostResult.UNREACHABLE, message="refused")
    left = RecordedHost("c", "c", contact=Contact.MADE)
    assert list(host_lines(Roster((fine, down), (left,)))) == [
        "c: left the list; no result yet",
        "b ([b]:23): Unreachable, never reached, refused",
        "a: Ok",
    ]
