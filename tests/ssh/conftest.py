import pytest

from tests.harness.objects import core
from tests.harness.project import QUICK_RETRIES
from tests.production.installing import manifests, token, write_kubeconfig
from tests.ssh.fleets import Fleets, kind

LISTS = {"list": {"kind": "ConfigMap", "name": "list"}}
RIGHTS = ("ServiceAccount", "Role", "RoleBinding")
GROWN = {"Initial": "make.yml", "Created": {"role": "greeter"}}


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
    """Its operator has only the rights that `statebook manifests` gives it."""
    jump = {key: bastion.entry[key] for key in ("address", "port", "user")}
    kinds = {
        "Fleet": kind(),
        "Tolerant": kind(tolerate=1),
        "Trusting": kind(hostKeys="firstUse"),
        "Hidden": kind(jump=jump),
        "Remote": kind(jump=jump, hostKeys="firstUse"),
        "Site": kind({"Initial": "site.yml"}),
        "Asking": kind({"Initial": "ask.yml"}),
        "Placed": kind({"Initial": "place.yml"}),
        "Listed": kind(dependencies=LISTS, **{"from": "dependencies.list.hosts"}),
        "Grown": kind(GROWN, **{"from": "status.made"}),
    }
    project = Fleets(cluster, tmp_path_factory.mktemp("ssh"), kinds)
    printed = manifests(project.watches_file, "--namespace", project.name)
    rights = [obj for obj in printed if obj["kind"].endswith(RIGHTS)]
    cluster.apply([core("Namespace", project.name), *rights])
    config = write_kubeconfig(
        cluster, project.notes / "config", token(cluster, rights), project.name
    )
    project.operator = start_operator(project.watches_file, QUICK_RETRIES, kubeconfig=config)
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
