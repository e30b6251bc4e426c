"""Outside the image, where nss_wrapper may be missing. The image's own test covers ssh and git."""

import pytest

from tests.harness.scripted import states
from tests.production.replicas import why_not

NAMELESS = ("unshare", "--user", "--map-user=48213", "env", "-u", "USER", "-u", "LOGNAME")


def test_objects_are_reconciled_under_a_uid_that_passwd_lacks(
    new_project, start_replica, namespace
):
    if reason := why_not(*NAMELESS, "true"):
        pytest.skip(f"cannot change the uid here: {reason}")
    project = new_project({"App": {"states": states("Initial")}})
    start_replica(project.watches_file, within=NAMELESS)
    project.subject("App", namespace).create().ready()
