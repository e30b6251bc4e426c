"""An entry without states may watch a kind of another operator, whose CRD is not in the project."""

import pytest
import yaml

from statebook.errors import ConfigError
from tests.authoring.files import write
from tests.production.installing import manifests, of_kind

GROUP = "monitoring.example.com"


def rule(resource, group=GROUP):
    return {"apiGroups": [group], "resources": [resource], "verbs": ["get"]}


@pytest.fixture
def watched(tmp_path):
    """The resources that the generated role may watch."""

    def watched(kind, files=None, **keys):
        entry = {"group": GROUP, "version": "v1", "kind": kind, "playbook": "play.yml", **keys}
        play = "- {hosts: localhost, tasks: []}"
        write(tmp_path, {"watches.yaml": yaml.dump([entry]), "play.yml": play, **(files or {})})
        [role] = of_kind(manifests(tmp_path / "watches.yaml"), "ClusterRole")
        return [name for r in role["rules"] if "watch" in r["verbs"] for name in r["resources"]]

    return watched


@pytest.mark.parametrize("group", [GROUP, "gateway.networking.k8s.io"])
def test_an_unknown_plural_is_asked_for(watched, group):
    with pytest.raises(ConfigError, match=rf"plural of Index\.{group}.*`plural`"):
        watched("Index", group=group)


def test_the_entry_can_say_it(watched):
    assert watched("Index", plural="indices") == ["indices"]


def test_a_plural_that_is_no_resource_name_is_refused(watched):
    with pytest.raises(ConfigError, match="is not a plural"):
        watched("Index", plural="*")


def test_a_plural_that_contradicts_the_crd_is_refused(watched):
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    spec = {"group": GROUP, "names": {"kind": "Index", "plural": "indexes"}}
    crd |= {"metadata": {"name": "x"}, "spec": spec | {"versions": [{"name": "v1"}]}}
    with pytest.raises(ConfigError, match="`plural` is indices, but its CRD says indexes"):
        watched("Index", {"crds/index.yaml": yaml.dump(crd)}, plural="indices")


@pytest.mark.parametrize(("kind", "plural"), [("Pod", "pods"), ("Endpoints", "endpoints")])
def test_built_in_kinds_are_known(watched, kind, plural):
    assert watched(kind, group="") == [plural]


def test_a_regular_plural_that_the_project_already_names_is_taken(watched):
    assert watched("Probe", permissions=[rule("probes/status")]) == ["probes"]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": [rule("probes")]}
    assert watched("Probe", {"config/rbac/role.yaml": yaml.dump(role)}) == ["probes"]


def test_the_same_word_in_another_group_proves_nothing(watched):
    with pytest.raises(ConfigError, match="`plural`"):
        watched("Probe", permissions=[rule("probes", "other.example.com")])


@pytest.mark.parametrize("folder", ["deploy/crds", "manifests/1.0", "bundle", "config/external"])
def test_a_crd_among_the_projects_other_manifests_says_it(watched, folder):
    spec = {"group": GROUP, "names": {"kind": "Index", "plural": "indices"}}
    files = {
        f"{folder}/index.yaml": yaml.dump({"kind": "CustomResourceDefinition", "spec": spec}),
        f"{folder}/a_patch.yaml": "{kind: CustomResourceDefinition, spec: {conversion: {}}}",
        f"{folder}/a_template.yaml": "{{ if .Values.on }}: [",
        f"{folder}/a_rule.yaml": "{kind: Other, rules: [{apiGroups: 1, resources: 1}]}",
    }
    assert watched("Index", files) == ["indices"]
    with pytest.raises(ConfigError, match="`plural`"):
        watched("Index", group="other.example.com")
