import pytest

from statebook.config.files.templates import TemplateError
from statebook.errors import ConfigError
from statebook.testing import ApiError
from statebook.webhooks.conversion import Converter
from statebook.webhooks.kinds import Kind
from tests.webhooks.project import GUARDS, Pools, version

UP = """\
spec:
  region: {{ spec.location }}
  pool:
    size: {{ spec.nodes | default(omit) }}
status:
  address: {{ status.host | default(omit) }}
  conditions: []
  statebook: {state: Forged}
"""
DOWN = """\
spec:
  location: {{ spec.region }}
  nodes: {{ spec.pool.size | default(omit) }}
status:
  host: {{ status.address | default(omit) }}
"""
FILES = {"up.j2": UP, "down.j2": DOWN}


def both_ways(old, new, up="up.j2", down="down.j2"):
    return [{"from": old, "to": new, "template": up}, {"from": new, "to": old, "template": down}]


def as_version(pool, name):
    return pool | {"apiVersion": f"{pool['apiVersion'].partition('/')[0]}/{name}"}


@pytest.fixture(scope="module")
def pools(install, cluster):
    versions = [version("v1"), version("v1alpha1", storage=False, replicas=".spec.nodes")]
    conversions = both_ways("v1alpha1", "v1")
    pools = install(versions=versions, files=FILES, guards=GUARDS, conversions=conversions)
    with pools.serving():
        pool = as_version(pools.wait_guarded(), "v1alpha1")
        cluster.wait_until(lambda: "location" in cluster.get(pool)["spec"])
        yield pools


@pytest.mark.parametrize("text", ["eu", "007", "a: b\nc: [d", "{{ 6*7 }}", "no", "", "é😀"])
def test_an_object_reads_the_same_in_both_versions(pools, cluster, text):
    old = pools.create({"location": text, "nodes": 0}, version="v1alpha1")
    assert cluster.get(as_version(old, "v1"))["spec"] == {"region": text, "pool": {"size": 0}}
    assert cluster.get(old)["spec"] == {"location": text, "nodes": 0}


def test_our_status_passes_through_whatever_the_template_renders(pools, cluster):
    ours = {
        "conditions": [{"type": "State", "status": "True", "reason": "Created"}],
        "observedGeneration": 1,
        "checksums": {"a": "1"},
        "statebook": {"state": "Created", "externalId": "007"},
    }
    old = pools.create({"location": "eu"}, version="v1alpha1")
    old = cluster.patch(old, {"status": {**ours, "host": "db"}}, "status")
    assert old["status"] == {**ours, "host": "db"}
    assert cluster.get(as_version(old, "v1"))["status"] == {**ours, "address": "db"}


def test_guards_hold_for_edits_made_in_another_version(pools):
    old = as_version(pools.create({"region": "eu", "pool": {"size": 1}}, "Updating"), "v1alpha1")
    assert "spec.region is immutable" in pools.refusal(old, {"spec": {"location": "us"}})
    assert "spec.pool.size is locked" in pools.refusal(old, {"spec": {"nodes": 2}})
    assert "spec.pool.size is locked" in pools.refusal(old, {"spec": {"replicas": 2}}, "scale")


def test_a_failing_template_names_the_object_the_line_and_the_field(pools):
    with pytest.raises(ApiError, match=r"Pool default/lost .* to v1: .*up\.j2:2: .*'location'"):
        pools.cluster.create(pools.manifest({}, "v1alpha1", "lost"))


def test_a_manifest_can_move_to_another_version_if_every_field_has_a_default(
    pools, install, cluster
):
    """Server-side apply converts the object without the fields that the old manifest had set."""

    def move(pools):
        pools.create({"location": "eu", "nodes": 1}, version="v1alpha1", name="moved")
        return pools.create({"region": "eu", "pool": {"size": 2}}, name="moved")

    with pytest.raises(ApiError, match=r"'location'; .* give it `\| default\(omit\)`"):
        move(pools)
    files = {
        "up.j2": UP.replace("spec.location", "spec.location | default(omit)"),
        "down.j2": DOWN.replace("spec.region", "spec.region | default(omit)"),
    }
    versions = pools.crd["spec"]["versions"]
    lenient = install(versions=versions, files=files, conversions=both_ways("v1alpha1", "v1"))
    old = as_version(lenient.create({"region": "eu"}), "v1alpha1")
    with lenient.serving():
        cluster.wait_until(lambda: "location" in cluster.get(old)["spec"])
        assert move(lenient)["spec"] == {"region": "eu", "pool": {"size": 2}}


def converter(folder, conversions, **files):
    versions = [version(name, storage=name == "v1") for name in ("v1", "v2", "v3")]
    pools = Pools(folder, versions, files, conversions=conversions)
    return Converter(Kind(pools.project.watches[0], pools.crd))


POOL = {
    "apiVersion": "example.com/v2",
    "kind": "Pool",
    "metadata": {"name": "a", "annotations": {"statebook.dev/external-id": "7", "old": "x"}},
    "spec": {"n": 1},
    "status": {"host": "db"},
}


def test_versions_are_reached_through_others_and_what_is_not_rendered_is_kept(tmp_path):
    conversions = both_ways("v2", "v1", "add", "add") + both_ways("v1", "v3", "add", "add")
    converted = converter(tmp_path, conversions, add="spec:\n  n: {{ spec.n + 1 }}").convert(
        POOL, "v3"
    )
    assert converted["apiVersion"].endswith("/v3")
    assert converted == POOL | {"apiVersion": converted["apiVersion"], "spec": {"n": 3}}


def test_a_template_changes_only_the_labels_and_annotations_that_it_names(tmp_path):
    text = "kind: X\nmetadata:\n  name: b\n  annotations:\n    old:\n    kept: {{ spec | to_json }}"
    converted = converter(tmp_path, both_ways("v2", "v1", "t", "t"), t=text).convert(POOL, "v1")
    annotations = {"statebook.dev/external-id": "7", "kept": '{"n":1}'}
    assert converted["metadata"] == {"name": "a", "annotations": annotations}
    assert converted["kind"] == "Pool"


def test_a_value_kept_in_an_annotation_becomes_text(tmp_path):
    text = 'metadata:\n  annotations: {old: "{{ spec.n }}", all: {{ spec }}, flag: true}'
    converted = converter(tmp_path, both_ways("v2", "v1", "t", "t"), t=text).convert(POOL, "v1")
    kept = {"old": "1", "all": '{"n":1}', "flag": "true"}
    assert converted["metadata"]["annotations"] == POOL["metadata"]["annotations"] | kept


@pytest.mark.parametrize("text", ["- a", "spec: text", "{{ spec | to_json }}"])
def test_a_template_must_render_mappings(tmp_path, text):
    with pytest.raises(TemplateError, match="must render mappings"):
        converter(tmp_path, both_ways("v2", "v1", "t", "t"), t=text).convert(POOL, "v1")


@pytest.mark.parametrize("text", ["n: 1", "spec:\nn: 1", "sepc: {n: 1}"])
def test_a_top_level_field_that_would_be_pruned_fails_the_conversion(tmp_path, text):
    with pytest.raises(TemplateError, match=r"field `(n|sepc)`, which v1 does not have"):
        converter(tmp_path, both_ways("v2", "v1", "t", "t"), t=text).convert(POOL, "v1")


def test_an_empty_template_is_refused_and_an_empty_mapping_changes_nothing(tmp_path_factory):
    conversions = both_ways("v2", "v1", "t", "t")
    with pytest.raises(ConfigError, match="t: the template is empty"):
        converter(tmp_path_factory.mktemp("p"), conversions, t="\n")
    same = converter(tmp_path_factory.mktemp("p"), conversions, t="{}").convert(POOL, "v1")
    assert same == POOL | {"apiVersion": same["apiVersion"]}
