"""What is said of another kind is checked, and each mistake names its line and its fix."""

import pytest

from statebook.config.load import load_project
from statebook.errors import ConfigError
from statebook.review.project import review_manifests
from tests.authoring.files import edit

pytestmark = pytest.mark.long  # the list of built-in kinds takes seconds to import

SITE = "apiVersion: web.example.com/v1alpha1, kind: Site, name: main"


def declare(site, line):
    edit(site / "watches.yaml", "  vars:\n", f"  {line}\n  vars:\n")


def findings(site):
    """Those of `check`, without the cost of loading the playbooks."""
    try:
        return list(map(str, review_manifests(load_project(site / "watches.yaml"))[1]))
    except ConfigError as error:
        return str(error).splitlines()


@pytest.mark.parametrize(
    ("dependency", "complaint"),
    [
        ("kind: Site, name: a", '"Site" without an `apiVersion`'),
        (SITE.replace("Site", "Sight"), 'did you mean "Site"?'),
        (SITE.replace("v1alpha1", "v2"), "does not serve v2"),
        (SITE.replace("example", "exmaple"), 'did you mean "web.example.com"?'),
        (f"{SITE}, fields: [spec.colour]", "has no field spec.colour"),
        (f"{SITE}, waitFor: Redy", 'no condition "Redy"; did you mean "Ready"?'),
        (f"{SITE}, waitFor: Available", "set it with statebook_conditions"),
        (f"{SITE}, protect: true", "choose from always, namespace"),
        ("apiVersion: v1, kind: Deployment, name: a", "in v1; check `apiVersion`"),
        ("apiVersion: apps/v1, kind: deployment, name: a", 'did you mean "Deployment"?'),
        ("apiVersion: v1, kind: Node, name: a, namespace: b", "a Node is in no namespace"),
        ("kind: Secret, name: a, waitFor: Ready", "a Secret has no conditions"),
        ("kind: Secret, name: a, fields: password", "a key is data.KEY"),
        ("kind: Secret, name: a, namespaceFrom: spec.ns", "cannot choose a namespace"),
        ("kind: Secret, name: a, namespace: spec.ns", "cannot choose a namespace"),
        ("kind: Secret, nameFrom: metadata.name, namespace: b", "goes only with `name`"),
        ("kind: Secret, nameFrom: metadata.name, operatorNamespace: true", "only with `name`"),
        ("kind: Secret, name: a, namespace: b, operatorNamespace: true", "and not both"),
    ],
)
def test_a_mistake_is_named(site, dependency, complaint):
    declare(site, f"dependencies: {{other: {{{dependency}}}}}")
    [line] = findings(site)
    number = (site / "watches.yaml").read_text().split("dependencies:")[0].count("\n") + 1
    assert line.startswith(f"watches.yaml:{number}: ") and complaint in line


@pytest.mark.parametrize(
    "dependency",
    [
        f"{SITE}, waitFor: Ready, protect: always, fields: [metadata.labels, spec]",
        "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: view",
        "apiVersion: storage.k8s.io/v1, kind: CSIDriver, name: disks",
        "apiVersion: cert-manager.io/v1, kind: Certificate, plural: certificates, name: a",
    ],
)
def test_what_is_right_passes(site, dependency):
    declare(site, f"dependencies: {{other: {{{dependency}}}}}")
    assert findings(site) == []


def test_a_misspelt_kind_of_child_is_named(site):
    declare(site, "watchChildStatus: [Deployments, Service, Certificate]")
    [line] = findings(site)
    assert 'unknown kind "Deployments"; did you mean "Deployment"?' in line


@pytest.mark.parametrize("key", ["dependencies", "watchChildStatus"])
def test_an_operator_sdk_entry_refuses_the_key_by_name(statebook, site, key):
    entry = "{group: web.example.com, version: v1alpha1, kind: Site, playbook: playbooks/apply.yml"
    (site / "watches.yaml").write_text(f"- {entry}, {key}: []}}")
    assert f"`{key}` needs an entry with `states`" in statebook("check").err
