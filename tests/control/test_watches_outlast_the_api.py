"""Neither a missing CRD nor a broken APIService leaves the operator idle."""

import pytest

from statebook.testing import ApiError
from tests.control.neighbours import FLAGS, neighbours, served


@pytest.fixture(scope="module")
def project(new_project):
    return neighbours(new_project)


def answers(cluster, path):
    try:
        cluster.request("GET", path)
    except ApiError as error:
        return error.status
    return 200


@pytest.mark.long
def test_a_crd_that_comes_back_is_watched_with_no_restart(start_operator, project, subject):
    cluster, [apps, _] = project.cluster, project.crds
    # Far longer than any wait of a test, so the watchdog cannot be what recovers.
    operator = start_operator(project.watches_file, *FLAGS, env={"STATEBOOK_TIMING": "watch=1h"})
    cluster.delete(apps)
    cluster.wait_gone(apps)
    operator.wait_output("Waiting for its CRD to come back")
    served(subject("Role", "meanwhile").create())
    project.install(cluster)
    served(subject("App").create())
    assert "The watches ended" not in operator.output


def test_a_broken_api_service_for_another_version_stops_no_start(
    start_operator, project, subject, cluster, request
):
    service = {"namespace": "default", "name": "there-is-none"}
    spec = {"group": project.group, "version": "v2", "service": service}
    spec |= {"groupPriorityMinimum": 1000, "versionPriority": 1, "insecureSkipTLSVerify": True}
    identity = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    broken = cluster.create(identity | {"metadata": {"name": f"v2.{project.group}"}, "spec": spec})
    request.addfinalizer(lambda: cluster.delete(broken))
    cluster.wait_until(lambda: answers(cluster, f"/apis/{project.group}/v2") == 503)
    assert start_operator(project.watches_file, *FLAGS).is_ready()
    served(subject("App").create())
