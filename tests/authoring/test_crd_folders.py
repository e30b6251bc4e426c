"""Operator SDK's folder for CRDs is read, reviewed and named as crds/ is."""

import pytest

from statebook.config.load import load_project
from statebook.review.project import review_manifests
from tests.authoring.files import edit

CRD = "config/crd/bases/site.yaml"


@pytest.fixture
def moved(site):
    (site / "config/crd").mkdir(parents=True)
    (site / "crds").rename(site / "config/crd/bases")
    return site


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (CRD, "Namespaced", "Namespace", f"{CRD}:9: spec.scope must be"),
        (CRD, "type: string", "type: str", f"{CRD}:29: unknown type"),
        (CRD, "kind: CustomResourceDefinition", "kind: Pod", "config/crd/bases/ is for Custom"),
        ("watches.yaml", "kind: Site", "kind: Sites", "config/crd/bases/ defines Site, not"),
        ("watches.yaml", "kind: Site", "kind: Other", "config/crd/bases/ has no CRD for"),
    ],
)
def test_check_finds_the_same_mistakes_there(moved, file, old, new, said):
    (moved / file).write_text((moved / file).read_text().replace(old, new, 1))
    _, found = review_manifests(load_project(moved / "watches.yaml"))
    assert said in str(found[0])


@pytest.mark.parametrize("command", [("dev",), ("manifests", "--image", "site:1")])
def test_other_commands_ask_for_a_missing_crd_there(statebook, moved, command):
    edit(moved / "watches.yaml", "kind: Site", "kind: Other")
    assert "config/crd/bases/" in statebook(*command).err
