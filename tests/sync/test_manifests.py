"""Reading manifests as people write them."""

import json

import pytest
import yaml

from tests.sync.plugins import Refusal, plugin
from tests.sync.project import KINDS, ROOT, config_map, manifest

read_objects = plugin("module_utils.manifest_objects").read_objects

A, B = config_map("a"), config_map("b")
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
SECRET = HEAD.replace("ConfigMap", "Secret")
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    "text",
    [
        f"# top\n--- # one\n{manifest(A)}...\n---\n\n---\n{manifest(B)}---",
        "\ufeff" + manifest(A, B).replace("\n", "\r\n"),
        f"%YAML 1.1\n---\n{manifest(A)}--- {json.dumps(B)}",
        json.dumps(A, indent="\t") + json.dumps(B),
        json.dumps([A, B]),
        manifest({"kind": "List", "items": [A, {"kind": "List", "items": [B]}]}),
        manifest(A, {"kind": "List", "items": None}, B),
        "kind: ConfigMapList\napiVersion: v1\nitems:\n- &a {metadata: {name: a}, data: {text: one}}"
        "\n- {<<: *a, metadata: {name: b, annotations: null}}",
    ],
)
def test_every_spelling_gives_the_same_objects(text):
    expected = [config_map(name, annotations={}) for name in "ab"]
    assert [written.object for written in read_objects(text)] == expected


def test_scalars_mean_what_they_mean_to_kubectl():
    text = "spec:\n  {80: 22:22, day: 2024-01-01, mode: 0644, is: =, flag: yes}\nscript: |\n  ---\n"
    [written] = read_objects(HEAD + text)
    spec = {"80": "22:22", "day": "2024-01-01", "mode": 420, "is": "=", "flag": True}
    assert (written.object["spec"], written.object["script"]) == (spec, "---\n")


def test_a_kind_that_only_ends_in_list_is_an_object():
    allowed = {"apiVersion": "a.io/v1", "kind": "AllowList", "metadata": {"name": "a"}, "items": []}
    assert [written.object["kind"] for written in read_objects(manifest(allowed))] == ["AllowList"]


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        (HEAD + "data: {a: b}}\n", "line 8: while parsing"),
        (HEAD + 'data:\n  a: "hunter2\n  b: c\n', "line 9: while scanning a quoted scalar"),
        (HEAD + "data:\n\ta: b\n", "line 9: .*not tabs"),
        (HEAD + HEAD, 'line 8: the key "apiVersion" appears twice'),
        (HEAD + "data: {{ hunter2 }}\n", "line 8: a key must be text"),
        (HEAD + "data: !vault hunter2\n", "line 8: tags are not supported"),
        (SECRET + "stringData:\n  key: !hunter2\n", "line 9: .*starts with ! in quotes"),
        (SECRET + "stringData: {key: [hunter2]}\n", "line 5: stringData.key must be text"),
        (SECRET + "data: {key: [hunter2]}\n", "line 5: data.key must be text"),
        (SECRET + "data: hunter2\n", "line 5: data must be a mapping"),
        (HEAD + "data: .inf\n", "line 8: JSON has no such float"),
        (HEAD + "data: \x07\n", "line 8: it has a control character"),
        (HEAD + "data: &a [*a]\n", "line 8: its aliases"),
        (BOMB, r"line \d+: its aliases"),
        ("[" * 200, "line 5: it is nested"),
        ('{\n\t"kind": "hunter2"\n\t"a": 1}', "line 7: Expecting ','"),
        ("hunter2\n", "line 5: it must be a mapping"),
        ("kind: Pod\nmetadata: {name: a}\n", "line 5: apiVersion is missing"),
        (HEAD.replace("name: a", "name: 1"), "line 5: metadata.name must be text"),
        (HEAD.replace("name: a", "name: ../x"), "line 5: metadata.name is not valid"),
        ("kind: List\nitems: [{kind: Pod}]\n", "line 5, item 1: apiVersion is missing"),
        ("kind: List\nitem: []\n", "line 5: a List needs a list under items"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_mistake_is_placed_and_no_value_is_quoted(second, complaint):
    with pytest.raises(Refusal, match=f"document 2, {complaint}") as refusal:
        read_objects(f"{HEAD}---\n{second}")
    assert "hunter2" not in str(refusal.value)


def test_a_manifest_is_empty_if_applying_it_would_prune_everything():
    is_empty = plugin("module_utils.manifest_objects").is_empty
    assert all(map(is_empty, ("", "---\n# none\n", "null", "[]", "kind: List\nitems:\n")))
    assert not any(map(is_empty, (HEAD, "[", "{}")))


@pytest.mark.parametrize("kind", KINDS)
def test_a_kinds_own_manifest_has_columns_and_describes_every_field(kind):
    spec = yaml.safe_load((ROOT / f"crds/{kind.lower()}.yaml").read_text())["spec"]
    [version] = spec["versions"]
    assert (spec["scope"], version["name"]) == ("Namespaced", "v1alpha1")
    assert version["additionalPrinterColumns"]
    fields = [(kind, version["schema"]["openAPIV3Schema"])]
    for name, schema in fields:
        assert schema.get("description"), name
        fields += schema.get("items", schema).get("properties", {}).items()


def test_too_many_objects_are_refused_with_the_limit():
    with pytest.raises(Refusal, match="1001 objects and the limit is 1000"):
        read_objects(json.dumps([A] * 1001))
