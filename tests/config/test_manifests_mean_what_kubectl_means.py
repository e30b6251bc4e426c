"""Real kubectl and Statebook read the same manifests, and must agree."""

import json
import subprocess
from pathlib import Path

import pytest

from statebook.config.crds import completed_crds
from statebook.config.files.manifests import objects_in, parse_manifests
from statebook.config.files.mistakes import Mistakes
from statebook.config.files.scalars import format_documents
from statebook.config.files.templates import Template
from statebook.config.status_schema import OPEN
from statebook.errors import ConfigError, StatebookError
from statebook.local.binaries import kubernetes_programs
from statebook.review.crds import crd_findings
from tests.config.test_crds import crd
from tests.sync.plugins import Refusal, plugin
from tests.sync.project import resource

pytestmark = pytest.mark.usefixtures("programs")

SCALARS = """
    0 -0 +1 007 0644 -0644 08 0o17 0O17 0o8 0x1F 0X1f -0x1F 0x 0xZ 0b101 -0b101 0b-1 0b2
    1_000 1__0_ _1 -_1 0x_1 1_0.5 ._5 .5_5 .5_ 12:30 190:20:30.15 -1:30 0:0
    1.0 1. .5 -.5 1.10 -0.0 1e3 1e+3 1E-3 1.5e3 12e34 1e999 1e-999 1e e3 1.2.3 0x1p3 1,5 ١٢
    123456.7 1234567.8 0.0001 0.00001 0.1234567891 1e18 1.2345678901234567e18 1e20 1e21
    9223372036854775807 -9223372036854775808 -9223372036854775809 18446744073709551616
    0xFFFFFFFFFFFFFFFFF 0777777777777777777777777 123456789012345678901234567890
    y Y yes Yes YES yEs n N no No on On ON oN off OFF true True TRUE tRue false nULL nil
    inf NaN .iNf -.nan = 2024-01-02 2024-1-2 2024-01-02T03:04:05Z 2024-13-45 100m 1Gi é 😀
""".split()  # noqa: SIM905
SCALARS += [
    *("'on'", '"1e3"', "2024-01-02 03:04:05", "! 12", "!!str 12", "!!str on", '!!int "0x10"'),
    *("!!float 1", "!!bool y", "!!timestamp 2024-01-02", "!!binary aGk=", "!!binary 4oL/"),
]
SPECS = [
    *(f"[{scalar}]" if "," not in scalar else scalar for scalar in SCALARS),
    *(f"\n  {scalar}: 1" for scalar in SCALARS),
    "[~, null, Null, NULL, !!null '', 9223372036854775808, 18446744073709551615]",
    "{.inf: 1, -.INF: 2, .NaN: 3}",
    "{a: 1e+3, b: 12:30, on: 1, c: , d: <<}",
    "{<<: {a: 1, b: 1}, a: 2}",
    "{a: 2, <<: {a: 1, b: 1}}",
    "{<<: [{a: 1}, {a: 2, b: 2}]}",
    "{<<: {a: 1}, <<: {a: 2}}",
    "{'<<': {a: 1}}",
    "{!!merge <<: {a: 1}}",
    "{a: &x {on: 1}, b: *x, c: &x 010, *x : 1, &k off: *k}",
    "!!binary |\n  aG\n  k=",
    "|+\n  a\n\n",
    ">-\n  a\n  ---\n  b",
]


def thing(spec, name="a"):
    return f"apiVersion: a.example.com/v1\nkind: Thing\nmetadata: {{name: {name}}}\nspec: {spec}"


def as_json(spec):
    head = '"apiVersion": "a.example.com/v1", "kind": "Thing", "metadata": {"name": "a"}'
    return f'{{{head},\n\t"spec"\n:{spec}}}'


A, B = thing(1), thing(2, "b")
STREAMS = {
    "scalars, keys and merges": "".join(f"---\n{thing(spec)}\n" for spec in SPECS),
    "separators": f"# top\n---\n\n--- # one\n{A}\n...\n---#two\n{B}\n---  \nnull\n---",
    "a block at the very end": thing("|\n  a"),
    "Windows": "\ufeff" + f"{A}\n---\n{thing('|')}\n  a\n  b\n".replace("\n", "\r\n"),
    "JSON": as_json(
        r'{"on": [1.0, 1E3, -0.0, 1e22, 18446744073709551616, "\ud83d\ude00\ud83d\/"]}'
    ),
    "JSON after JSON": as_json('"\x7f\x85\u2028"') + as_json('{"<<": {"1e3": "y"}}'),
    "YAML that starts like JSON": as_json("{on: 0x10}").replace("\n", " ").replace("\t", ""),
    "a List": f'{{"apiVersion": "v1", "kind": "List", "items": [{as_json(1)}, {as_json(2)}]}}',
}


def kubectl(text):
    """The objects that it would send, or None if it refuses."""
    command = [kubernetes_programs()["kubectl"], "label", "--local", "-f-", "-ojson", "none-"]
    result = subprocess.run(command, input=text.encode(), capture_output=True, env={})
    if result.returncode:
        return None
    # Go prints a float of up to 21 digits like an integer.
    decoder = json.JSONDecoder(
        parse_int=lambda n: int(n) if -(2**63) <= int(n) < 2**63 else float(n)
    )
    objects, rest = [], result.stdout.decode()
    while (start := rest.find("{")) >= 0:
        obj, end = decoder.raw_decode(rest, start)
        objects.append(obj)
        rest = rest[end:]
    return objects


def statebook(text):
    return [obj for obj, _ in objects_in(parse_manifests(text, Mistakes(Path("a.yaml"))))]


def specs(objects):
    """As JSON, in which 1, 1.0 and true differ."""
    return [json.dumps(obj["spec"], sort_keys=True) for obj in objects]


@pytest.mark.parametrize("name", STREAMS)
def test_both_read_the_same_values(name, programs):
    assert specs(statebook(STREAMS[name])) == specs(kubectl(STREAMS[name]))


@pytest.mark.parametrize(
    "spec",
    [
        *(".inf", ".NaN", "{~: 1}", "{18446744073709551615: 1}", "{[a]: 1}", "{<<: 1}"),
        *("!!int a", "!!int 1.5", "!!binary a", "*nothing", "&a [*a]"),
    ],
)
def test_both_refuse(spec, programs):
    assert kubectl(thing(spec)) is None
    with pytest.raises(ConfigError, match=r"a\.yaml:4: "):
        statebook(thing(spec))


@pytest.mark.parametrize("spec", ["{a: 1, a: 2}", "{on: 1, yes: 2}", "!vault a", "!!set {a}"])
def test_what_kubectl_drops_in_silence_is_refused(spec, programs):
    assert kubectl(thing(spec))
    with pytest.raises(ConfigError, match=r"a\.yaml:4: .*(appears twice|tags are not)"):
        statebook(thing(spec))


def test_kubectl_reads_back_the_text_that_statebook_writes(programs):
    [obj] = statebook(A)
    obj["spec"] = {text: text for text in [*SCALARS, "~", ".inf"]}
    assert kubectl(format_documents([obj]))[0]["spec"] == obj["spec"]


def test_every_way_into_the_cluster_stores_the_same_object(cluster, namespace, tmp_path):
    definition = crd(kind="Thing", group="a.example.com")
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {"type": "object", OPEN: True}
    cluster.apply(definition)
    spec = "".join(f"\n- {each.replace(chr(10), chr(10) + '  ')}" for each in SPECS)
    cluster.kubectl("apply", "--server-side", "-n", namespace, "-f-", input=thing(spec, "kubectl"))
    cluster.apply(thing(spec, "text"), namespace)
    (tmp_path / "a.yaml").write_text(thing(spec, "path"))
    cluster.apply(tmp_path / "a.yaml", namespace)
    sync(cluster, namespace, thing(spec, "sync"))
    stored = {
        obj["metadata"]["name"]: obj for obj in cluster.list("Thing.a.example.com", namespace)
    }
    assert specs(stored[name] for name in ("text", "path", "sync")) == 3 * specs(
        [stored["kubectl"]]
    )


def sync(cluster, namespace, manifest, inventory=None):
    """What a VidraResource's run does."""
    remote = {"kubeconfigSecretRef": {"name": "a"}}
    app = resource("VidraResource", "app", manifest=manifest, destination=remote)
    app["metadata"] |= {"namespace": namespace, "uid": "1"}
    app["status"] = inventory
    secret = {"kubeconfig": cluster.control_plane.kubeconfig.read_text()}
    options = {"resource": app, "kubeconfig_secret": secret}
    run = plugin("modules.vidra_objects").run
    planned = run(options | {"state": "planned"})["status"]["managedResources"]
    result = run(options | {"state": "present", "planned": planned})
    assert not result["failed"], result["msg"]
    return result["status"]


def test_an_object_whose_manifest_was_misread_is_corrected_and_never_replaced(cluster, namespace):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {%s: a}"
    inventory = sync(cluster, namespace, text % ("'y'", "'on'"))
    before = cluster.get("ConfigMap", "y", namespace)
    assert sync(cluster, namespace, text % ("'y'", "on"), inventory) == inventory
    for name in ("y", "'y', namespace: n"):
        with pytest.raises(Refusal, match="must be text; put it in quotes"):
            sync(cluster, namespace, text % (name, "on"), inventory)
        with pytest.raises(StatebookError, match="text"):
            cluster.apply(text % (name, "on"))
    after = cluster.get(before)
    assert (after["metadata"]["uid"], after["data"]) == (before["metadata"]["uid"], {"true": "a"})


def test_a_template_has_kubectls_values_and_keeps_its_field_names(tmp_path):
    (tmp_path / "t.j2").write_text("y: [1e3, 0o17, n, 12:30, {{ v }}]")
    rendered = Template(tmp_path / "t.j2").render({"v": "n"})
    assert json.dumps(rendered) == '{"y": [1000, 15, false, "12:30", "n"]}'


def test_a_crd_has_kubectls_values_and_keeps_its_field_names_with_a_warning(folder):
    text = format_documents([crd(kind="A")]).replace(
        "type: string", "{type: integer, maximum: 1e3}"
    )
    folder.write({"crds/a.yaml": text})
    assert not list(crd_findings(folder.project()))
    folder.write({"crds/a.yaml": text.replace("'y'", "y")})
    [read] = completed_crds(folder.project())
    spec = read["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert spec["properties"] == {"y": {"type": "integer", "maximum": 1000}}
    [finding] = crd_findings(folder.project())
    assert finding.warning
    assert 'kubectl would not read the key "y" as text' in finding.message
