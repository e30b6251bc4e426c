"""`statebook check` on CRDs and samples, and the same files as people save them."""

import json
import re

import pytest

from statebook.config.files.documents import read_documents
from statebook.config.load import load_project
from statebook.review.project import review_manifests
from tests.authoring.files import edit

WATCHES, CRD, SAMPLE = "watches.yaml", "crds/site.yaml", "samples/site.yaml"
FIELD = "                  type: string\n"
MORE_FIELDS = """\
                size: {type: integer, minimum: 1, default: 1}
                port: {x-kubernetes-int-or-string: true}
                tier: {type: string, enum: [gold, tin]}
                host: {type: string, pattern: '^[a-z]+$'}
                word: {type: string, pattern: '^\\p{L}+$'}
                tags: {type: object, additionalProperties: {type: string}}
                rest: {type: object, x-kubernetes-preserve-unknown-fields: true}
                paths: {type: array, items: {type: object, properties: {to: {type: string}}}}
"""


def findings(site):
    return [str(each) for each in review_manifests(load_project(site / WATCHES))[1]]


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (WATCHES, "web.example", "wbe.example", r"watches.yaml:3: crds/ defines Site.web.example"),
        (WATCHES, "kind: Site", "kind: Sites", r"watches.yaml:3: crds/ defines Site, not Sites"),
        (WATCHES, "kind: Site", "kind: Other", r"watches.yaml:3: warning: crds/ has no CRD"),
        (
            WATCHES,
            "  vars:",
            "  dependencies: {key: {kind: Secret, nameFrom: spec.keyRef}}\n  vars:",
            r"watches.yaml:10: the CRD of Site has no field spec.keyRef",
        ),
        (
            WATCHES,
            "  vars:",
            "  guards: [{fields: spec.size, immutable: true}]\n  vars:",
            r"watches.yaml:3: Site has a guard on spec.size",
        ),
        (CRD, "name: sites.", "name: site.", r"crds/site.yaml:6: .* be sites.web.example.com"),
        (CRD, "Namespaced", "Namespace", r"crds/site.yaml:9: .*Namespaced or Cluster"),
        (CRD, "storage: true", "storage: false", r"crds/site.yaml:14: exactly one version"),
        (CRD, "type: string", "type: str", r'crds/site.yaml:29: .*did you mean "string"'),
        (CRD, FIELD, "", r"crds/site.yaml:27: message needs a `type`"),
        (CRD, "type: string", "type: array", r"crds/site.yaml:27: .* needs `items`"),
        (CRD, "required: [message]", "required: true", r"crds/site.yaml:25: `required` is a list"),
        (CRD, FIELD, FIELD + " " * 14 + "size: {}\n", r"crds/site.yaml:30: .*under `properties`"),
        (SAMPLE, "message:", "mesage:", r'samples/site.yaml:7: .*"spec.mesage".*mean "message"'),
        (SAMPLE, "Hello", "1.10", r"samples/site.yaml:7: spec.message: .*put it in quotes"),
        (SAMPLE, "Hello", "", r"samples/site.yaml:6: spec.message is required"),
        (SAMPLE, "v1alpha1", "v1", r"samples/site.yaml:2: Site has no v1; .*v1alpha1"),
        (SAMPLE, "web.example", "web.exmaple", r"samples/site.yaml:2: .*did you mean"),
        (SAMPLE, "kind: Site", "kind: site", r'samples/site.yaml:3: .*did you mean "Site"'),
        (SAMPLE, "Site", "\uff33\uff49\uff54\uff45", r'samples/site.yaml:3: .*mean "Site"'),
        (SAMPLE, "name: sample", "name: My_Site", r"samples/site.yaml:5: .*lower-case"),
        (SAMPLE, "  name: sample\n", "", r"samples/site.yaml:2: .*metadata.name"),
        (SAMPLE, "  message", "\tmessage", r"samples/site.yaml:7: .*use plain spaces"),
        (
            SAMPLE,
            "spec:",
            "  annotations: {statebook.dev/external-id: a}\nspec:",
            r"samples/site.yaml:6: .*no ImportRequested playbook",
        ),
    ],
)
def test_a_mistake_is_reported_once_with_its_line(site, file, old, new, expected):
    edit(site / file, old, new)
    (line,) = findings(site)
    assert re.match(expected, line)


def test_a_sample_is_judged_as_the_api_server_judges_it(site, cluster, statebook, namespace):
    edit(site / CRD, FIELD, FIELD + MORE_FIELDS)
    edit(site / CRD, "[message]", "[message, size]")
    cluster.apply(statebook("crds").out)
    (sample,) = read_documents(site / SAMPLE)
    good = [{}, {"port": 80}, {"port": "http"}, {"tier": None}, {"word": "é"}, {"size": None}]
    good += [{"tags": {"a": "b"}}, {"rest": {"a": [1]}}, {"paths": [{"to": "x"}]}]
    bad = [{"size": 0}, {"size": "1"}, {"size": True}, {"tier": "lead"}, {"host": "A"}]
    bad += [{"tags": {"a": 1}}, {"paths": [{"from": "x"}]}, {"paths": {}}, {"extra": 1}]
    for n, fields in enumerate(good + bad):
        obj = sample | {"metadata": {"name": f"n{n}"}, "spec": sample["spec"] | fields}
        (site / SAMPLE).write_text(json.dumps(obj))
        if fields in good:
            assert findings(site) == []
            cluster.create(obj, namespace)
        else:
            assert len(findings(site)) == 1, fields
            with pytest.raises(Exception, match=r"Invalid|Unsupported|unknown field"):
                cluster.create(obj, namespace)


SAVED = {
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no-final-newline": lambda text: text.rstrip().encode(),
    "trailing-spaces": lambda text: text.replace("\n", "  \n").encode(),
    "empty-documents": lambda text: f"---\n# nothing\n---\n{text}---\n".encode(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_files_mean_the_same_however_they_were_saved(site, saved):
    edit(site / SAMPLE, "message:", "mesage:")
    for name in (WATCHES, CRD, SAMPLE):
        (site / name).write_bytes(SAVED[saved]((site / name).read_text()))
    (line,) = findings(site)
    assert line.endswith('unknown field "spec.mesage"; did you mean "message"?')


def test_a_list_saved_from_kubectl_is_opened(site):
    (sample,) = read_documents(site / SAMPLE)
    items = [sample | {"status": {"stale": 1}}, sample | {"spec": {}}]
    (site / "samples/all.json").write_text(json.dumps({"kind": "List", "items": items}))
    assert findings(site) == ["samples/all.json:1: spec.message is required"]


def test_an_empty_sample_is_pointed_out(site):
    (site / SAMPLE).write_text("")
    assert findings(site) == ["samples/site.yaml: warning: it holds no object"]


def test_a_legacy_encoding_is_refused_with_the_cause(site):
    (site / SAMPLE).write_bytes((site / SAMPLE).read_text().replace("Hello", "é").encode("cp1252"))
    assert findings(site) == ["samples/site.yaml:7: not UTF-8 text; save the file as UTF-8"]
