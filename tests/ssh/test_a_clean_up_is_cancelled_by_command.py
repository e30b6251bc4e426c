"""`statebook cancel` for a host that has left, is down, and would be tried for ever."""

import pytest
from typer.testing import CliRunner

from statebook.cli import app
from tests.harness.objects import message, record


@pytest.mark.long
def test_it_stops_the_retries_until_a_request(subject, hosts, project, cluster):
    a, b, _ = hosts
    one = subject("Fleet").login(hosts).on(a, b)
    one.ready()
    b.stop()
    one.move_to(a)
    one.until(lambda obj: record(obj)["hosts"]["removal"]["failures"] >= 3)
    command = ["cancel", f"fleet.{project.group}/{one.name}", "-n", one.namespace]
    command += ["--kubeconfig", str(cluster.control_plane.kubeconfig)]
    assert "Cancelled the clean-up" in CliRunner().invoke(app, command).output
    assert "To try again" in message(one.live, "Ready")
    assert "nothing was changed" in CliRunner().invoke(app, command).output
    b.start()
    one.annotate("reconcile-at", "now")
    one.ready()
    assert (one.text_on(b), one.trail[-2][0]) == (None, "Requested")
