import copy
import json

import pytest
import typer
import yaml
from typer.testing import CliRunner

from statebook.cli.crds import crds
from statebook.config.crds import completed_crd, completed_crds
from statebook.config.status_schema import OPEN, status_problems
from statebook.errors import ConfigError, StatebookError
from statebook.testing import ApiError

TEXT = {"type": "string"}
STATUS = {
    "conditions": [
        {
            "type": "State",
            "status": "True",
            "reason": "Created",
            "message": "",
            "lastTransitionTime": "2024-01-02T03:04:05Z",
            "observedGeneration": 1,
        }
    ],
    "observedGeneration": 1,
    "checksums": {"a": "1"},
    "statebook": {"state": "Created", "lastRun": {"reason": "Poll"}},
}


def crd(status=None, kind="Database", group="db.example.com", **version):
    properties = {"spec": {"type": "object", "properties": {"y": TEXT}}}
    schema = {"type": "object", "properties": properties | ({"status": status} if status else {})}
    version = {"name": "v1", "served": True, "storage": True, **version}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"schema": {"openAPIV3Schema": schema}, **version}],
        },
    }


def status_schema(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]


def test_only_watched_kinds_are_completed_wherever_their_crds_are(folder):
    listed = {"kind": "List", "items": [crd(kind="C")]}
    folder.write(
        {
            "crds/a.yml": yaml.dump_all([crd(kind="A"), crd()]),
            "crds/b.json": json.dumps(listed),
            "crds/kustomization.yaml": "resources: [a.yml]",
            "crds/a.yml~": "junk",
        }
    )
    assert completed_crds(folder.project()) == [crd(kind="A"), completed_crd(crd()), crd(kind="C")]


def test_the_authors_fields_columns_and_subresources_are_kept_and_twice_is_once():
    column = {"name": "ready", "type": "string", "jsonPath": ".status.host"}
    own = crd(
        {"type": "object", "properties": {"host": TEXT}},
        additionalPrinterColumns=[column],
        subresources={"scale": {"specReplicasPath": ".spec.n"}},
    )
    untouched, completed = copy.deepcopy(own), completed_crd(own)
    version = completed["spec"]["versions"][0]
    assert [c["name"] for c in version["additionalPrinterColumns"]] == ["State", "ready", "Age"]
    assert set(version["subresources"]) == {"scale", "status"}
    assert set(status_schema(completed)["properties"]) == {"host", *STATUS}
    assert OPEN not in status_schema(completed)
    assert own == untouched
    for each in (completed, completed_crd(crd())):
        assert completed_crd(each) == each


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([crd(), crd()], r"also defined at crds/a\.yaml:1"),
        ([crd(kind="DataBase")], "DataBase here but Database in the watches"),
        ([crd(name="v1beta1")], "watched as v1, which is not here"),
        ([crd() | {"apiVersion": "apiextensions.k8s.io/v1beta1"}], "apiVersion must be"),
        ([crd() | {"spec": {"group": "a"}}], "'names' is a required property"),
        ([crd(subresources=[])], r"spec\.versions\[0\]\.subresources"),
        ([{"kind": "Database"}], 'has kind "Database"'),
        ([crd({"type": "object", "required": ["host"]})], r"\.status\.host is required"),
        ([crd({"type": "object", "additionalProperties": TEXT})], "leaves no room"),
    ],
)
def test_a_crd_that_cannot_be_completed_is_refused_with_its_line(folder, documents, message):
    folder.write({"crds/a.yaml": yaml.dump_all(documents)})
    with pytest.raises(ConfigError, match=rf"crds/a\.yaml:\d+: .*{message}"):
        completed_crds(folder.project())


def test_the_subresource_the_version_and_the_storage_version_are_checked():
    two = crd({"type": "object", OPEN: True}, storage=False)
    assert "no status subresource" in status_problems(two, "v1")[0]
    assert "the served versions are: v1" in status_problems(two, "v2")[0]
    two = completed_crd(two)
    two["spec"]["versions"] += crd(name="v2")["spec"]["versions"]
    assert status_problems(two, "v1") == [
        "In version v2, .status is not in the schema, so it would be dropped."
    ]


def closed(**changes):
    ours = status_schema(completed_crd(crd()))["properties"] | changes
    return {"type": "object", "properties": {k: v for k, v in ours.items() if v}}


def conditions(**changes):
    fields = closed()["properties"]["conditions"]["items"]["properties"] | changes
    items = {"type": "object", "properties": {k: v for k, v in fields.items() if v}}
    return closed(conditions={"type": "array", "items": items})


SCHEMAS = {
    "Open": ({"type": "object", OPEN: True}, None),
    "Closed": (conditions(), None),
    "Bare": ({"type": "object", "properties": {"host": TEXT}}, ".status.conditions is not in"),
    "Anything": ({"type": "object", "additionalProperties": True}, "would be dropped"),
    "Record": (closed(statebook={"type": "object"}), ".status.statebook lacks"),
    "Sums": (closed(checksums={"type": "object"}), ".status.checksums.* is not in"),
    "Typed": (closed(observedGeneration=TEXT), "type string instead of integer"),
    "Field": (conditions(observedGeneration=None), "conditions[].observedGeneration is not in"),
    "Enum": (conditions(type=TEXT | {"enum": ["Ready"]}), "conditions[].type has an enum"),
}


@pytest.mark.parametrize("kind", SCHEMAS)
def test_a_problem_is_named_exactly_when_the_api_server_loses_our_status(cluster, kind):
    schema, problem = SCHEMAS[kind]
    definition = cluster.apply(crd(schema, kind, "losses.example.com", subresources={"status": {}}))
    identity = {"apiVersion": "losses.example.com/v1", "kind": kind}
    obj = cluster.create({**identity, "metadata": {"name": "a"}})
    try:
        kept = cluster.patch(obj, {"status": STATUS}, "status").get("status") == STATUS
    except ApiError:
        kept = False
    problems = status_problems(definition, "v1")
    assert kept == (not problems) == (problem is None)
    assert kept or problem in problems[0]
    assert status_problems(completed_crd(crd(schema)), "v1") == []


def test_the_printed_crd_serves_kubectl_and_other_writers(folder, cluster):
    group, app = "printed.example.com", typer.Typer()
    app.command()(crds)
    watches = [{"group": group, "version": "v1", "kind": "Ledger", "states": {"Initial": "a.yml"}}]
    folder.write({"watches.yaml": yaml.dump(watches)})
    assert "no CRD found" in str(CliRunner().invoke(app).exception)
    folder.write({"crds/a.json": json.dumps(crd(kind="Ledger", group=group))})
    cluster.kubectl("apply", "--server-side", "-f", "-", input=CliRunner().invoke(app).stdout)
    completed = completed_crd(crd(kind="Ledger", group=group))
    assert cluster.get(completed)["spec"]["versions"] == completed["spec"]["versions"]
    cluster.apply(completed)  # which waits until it is served

    manifest = {"apiVersion": f"{group}/v1", "kind": "Ledger", "metadata": {"name": "a"}}
    obj = cluster.create(manifest | {"spec": {"y": "1"}})
    assert cluster.get(obj)["status"] == {"observedGeneration": -1}

    def apply_status(owner, status):
        return cluster.request(
            "PATCH",
            f"{cluster.path(obj)}/status",
            manifest | {"status": status},
            params={"fieldManager": owner, "force": "true"},
            headers={"Content-Type": "application/apply-patch+yaml"},
        )["status"]

    theirs = {"type": "Backup", "status": "True", "severity": "Info"}
    ready = {"type": "Ready", "status": "True", "observedGeneration": 1}
    apply_status("backup", {"conditions": [theirs], "host": "db"})
    status = apply_status("statebook", STATUS | {"conditions": [*STATUS["conditions"], ready]})
    assert theirs in status["conditions"]
    assert status["host"] == "db"

    name = f"ledgers.{group}/a"
    table = cluster.kubectl("get", name).split()
    assert table[:7] == ["NAME", "STATE", "READY", "AGE", "a", "Created", "True"]
    cluster.kubectl("wait", "--for=condition=Ready", "--timeout=0", name)
    cluster.patch(obj, {"spec": {"y": "2"}})
    with pytest.raises(StatebookError, match=r"not met|timed out"):
        cluster.kubectl("wait", "--for=condition=Ready", "--timeout=0", name)
