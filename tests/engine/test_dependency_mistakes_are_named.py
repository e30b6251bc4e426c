"""What watches.yaml gets wrong about a dependency, and what the roles lack, is never silent."""

import pytest

from statebook.kube.client.api import connect
from statebook.lifecycle.related import used_by, user_groups
from statebook.styles.preflight import preflight
from tests.harness.objects import core
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import BASIC, states
from tests.production.installing import manifests, of_kind, token, write_kubeconfig


@pytest.fixture(scope="module")
def project(new_project):
    return new_project({kind: {"states": states(*BASIC)} for kind in ("Host", "Guest")})


def declare(project, **dependency):
    guest = {"states": states(*BASIC), "dependencies": {"host": dependency}}
    project.declare({"Host": {"states": states(*BASIC)}, "Guest": guest})


def roles(project, namespace):
    found = manifests(
        project.watches_file, "--namespace", namespace, "--watch-namespace", namespace
    )
    return [obj for obj in found if obj not in of_kind(found, "Deployment")]


async def refusal(project, kubeconfig):
    """What start-up and `check --cluster` both report."""
    async with connect(kubeconfig) as api:
        return "\n".join((await preflight(api, project.load())).problems)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"fields": ["data.a"]}, "the CRD of Host has no field data.a"),
        ({"waitFor": "Redy"}, 'Host has no condition "Redy"; did you mean "Ready"?'),
        ({"kind": "Hots", "optional": True}, "which the cluster does not serve"),
        ({"apiVersion": "apps/v1", "optional": True}, "which the cluster does not serve"),
        ({"waitFor": "Ready", "fields": ["spec.size"]}, None),
        ({"apiVersion": "later.example.org/v1", "optional": True, "waitFor": "Up"}, None),
        ({"kind": "Later", "plural": "laters", "optional": True}, None),
    ],
)
async def test_a_mistake_stops_the_start(project, control_plane, keys, complaint):
    host = {"apiVersion": f"{project.group}/v1", "kind": "Host", "nameFrom": "spec.host"}
    declare(project, **host | keys)
    told = await refusal(project, control_plane.kubeconfig)
    assert complaint in told if complaint else not told


async def test_the_generated_roles_can_check_the_crd_of_another_project(
    project, new_project, cluster, namespace, tmp_path
):
    theirs = new_project({"Issuer": {"states": states("Initial")}})
    issuer = {"apiVersion": f"{theirs.group}/v1", "kind": "Issuer", "plural": "issuers"}
    declare(project, **issuer, name="a", fields=["data.a"])
    cluster.apply(objects := roles(project, namespace))
    config = write_kubeconfig(cluster, tmp_path / "config", token(cluster, objects), namespace)
    assert "Issuer has no field data.a" in await refusal(project, config)


@pytest.mark.long
@pytest.mark.parametrize("verb", ["list", "watch"])
def test_a_user_says_that_its_dependency_may_be_read_but_not_followed(
    project, subject, cluster, namespace, tmp_path, start_operator, verb
):
    declare(project, apiVersion="v1", kind="Service", nameFrom="spec.front", optional=True)
    objects = roles(project, namespace)
    for role in of_kind(objects, "Role"):
        for rule in (each for each in role["rules"] if "services" in each["resources"]):
            rule["verbs"].remove(verb)
    cluster.apply(objects)
    config = write_kubeconfig(cluster, tmp_path / "config", token(cluster, objects), namespace)
    flags = QUICK_RETRIES, f"--namespace={namespace}"
    start_operator(project.watches_file, *flags, kubeconfig=config)
    cluster.create(core("Service", "front", namespace, spec={"ports": [{"port": 80}]}))
    user, other = subject("Guest").create({"front": "front"}), subject("Guest", "other").create()
    user.ready()
    other.ready()
    user.looked_at()
    [event] = user.event("NotWatched")
    assert f'cannot {verb} resource "services"' in event["message"]
    assert "NotWatched" not in [each["reason"] for each in cluster.events(other.first)]


def test_the_longest_names_make_legal_and_distinct_finalizers(cluster, namespace):
    longest = ".".join(["p" * 63, "g" * 63, "h" * 63, "i" * 61])
    # Wherever it is cut, that may be at a dot or a dash.
    dotted = ["a" * n + f"{mark}b" * 120 + ".io" for n in (1, 2) for mark in ".-"]
    kinds = [longest, longest[:-1] + "j", longest[:231], longest[:232], *dotted]
    names = [used_by(kind, place) for kind in kinds for place in ("n" * 63, None)]
    assert len(set(names)) == len(names)
    obj = core("ConfigMap", "used", namespace)
    obj["metadata"] |= {"finalizers": names, "annotations": dict.fromkeys(names, "releasing")}
    assert list(user_groups(cluster.create(obj))) == names
    cluster.patch(obj, {"metadata": {"finalizers": None}})
