import pytest

from tests.harness.project import QUICK_RETRIES
from tests.ssh.fleets import Fleets, kind

LISTS = {"list": {"kind": "ConfigMap", "name": "list"}}


@pytest.fixture(scope="module")
def machines(start_sshd):
    return start_sshd(3)


@pytest.fixture(scope="module")
def bastion(machines, start_sshd):
    (server,) = start_sshd(1)
    server.authorize(machines.key.public)
    return server


@pytest.fixture(scope="module")
def project(cluster, tmp_path_factory, start_operator, bastion):
    jump = {key: bastion.entry[key] for key in ("address", "port", "user")}
    kinds = {
        "Fleet": kind(),
        "Tolerant": kind(tolerate=1),
        "Trusting": kind(hostKeys="firstUse"),
        "Hidden": kind(jump=jump),
        "Remote": kind(jump=jump, hostKeys="firstUse"),
        "Site": kind({"Initial": "site.yml"}),
        "Asking": kind({"Initial": "ask.yml"}),
        "Cast": kind({"Initial": {"role": "greeter"}}),
        "Listed": kind(dependencies=LISTS, **{"from": "dependencies.list.hosts"}),
        "Grown": kind({"Initial": "make.yml", "Created": "apply.yml"}, **{"from": "status.made"}),
    }
    project = Fleets(cluster, tmp_path_factory.mktemp("ssh"), kinds)
    project.operator = start_operator(project.watches_file, QUICK_RETRIES)
    return project


@pytest.fixture
def hosts(machines, project):
    """Three servers. A test's objects are then paused, so that their retries disturb no other."""
    yield machines
    while project.subjects:
        if (each := project.subjects.pop()).live:
            each.annotate("reconciliation-policy", "skip")
    for server in machines:
        server.start()
