"""Kustomize folders, files that are no manifests, and large repositories, against real git."""

import hashlib
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.sync.loopback import Loopback
from tests.sync.plugins import Failure, plugin
from tests.sync.project import config_map, manifest
from tests.sync.test_git_source import fetch, values

module = plugin("modules.git_artifacts")
PATCH = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata: {%s: patched}\n"
SHOP = {
    "base/kustomization.yml": "resources: [a.yaml]",
    "base/a.yaml": manifest(config_map("a")),
    "base/unused.yaml": "not: a manifest",
    "current": Path("base"),
    "extra/Kustomization": "kind: Component\npatches: [{path: patch.yaml}]",
    "extra/patch.yaml": PATCH % "component",
    "steps/kustomization.yaml": "resources: [step.yaml]",
    "steps/step.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, "
    "path: step-patch.yaml}",
    "prod/step-patch.yaml": PATCH % "step",
    "prod/.env": "COLOUR=green\n",
    "prod/files/logo.bin": b"\xff\x00",
    "prod/kustomization.yaml": yaml.safe_dump(
        {
            "namePrefix": "prod-",
            "resources": ["../current"],
            "components": ["../extra"],
            "transformers": ["../steps"],
            "patchesStrategicMerge": [PATCH % "inline"],
            "configMapGenerator": [{"name": "b", "envs": [".env"], "files": ["k=files/logo.bin"]}],
        }
    ),
}


def names(listing):
    [artifact] = listing.artifacts
    return [obj["metadata"]["name"] for obj in yaml.safe_load_all(artifact.content)]


def problem(git, **source):
    listing = fetch(git, **source)
    assert listing.artifacts == []
    return listing.problems[0]


def noise(mib):
    return random.Random(mib).randbytes(mib * 2**20)


def test_a_kustomize_folder_is_what_kustomize_builds_from_a_checkout(git, kustomize):
    git.commit(SHOP)
    built = subprocess.run(
        ["kustomize", "build", git.work / "prod"], capture_output=True, text=True
    )
    assert built.stdout.count("patched") == 3
    for path in ("prod", "prod/kustomization.yaml"):
        [artifact] = fetch(git, path=path).artifacts
        assert artifact.content == f"---\n# Source: the build of kustomization.yaml\n{built.stdout}"


def test_kustomize_folders_within_a_plain_one_are_built(git, kustomize):
    inner = {"apps/web/kustomization.yaml": "{namePrefix: web-, resources: [inner]}"}
    inner |= {f"apps/web/inner/{name[5:]}": text for name, text in SHOP.items() if "base/" in name}
    git.commit(inner | {"apps/plain.yaml": manifest(config_map("plain"))})
    assert names(fetch(git, path="apps")) == ["plain", "web-a"]


def test_a_failed_build_names_the_file(git, kustomize):
    cases = {
        "resources: [gone.yaml]": "/kustomization.yaml names gone.yaml, which is not in the repo",
        "resources: [bad.yaml]": "bad.yaml",
        "resources:\n- a\nb": "/kustomization.yaml, line 3: ",
        "resourcez: []": 'unknown field "resourcez"',
        "transformers: [.]": "among its own generators or transformers",
        "helmCharts: [{name: web}]": "--enable-helm",
    }
    git.commit({f"{n}/kustomization.yaml": text for n, text in enumerate(cases)})
    git.commit({"1/bad.yaml": "kind: ConfigMap"})
    for n, complaint in enumerate(cases.values()):
        assert complaint in (message := problem(git, path=str(n)))
        assert "/tree" not in message


def test_a_missing_kustomize_is_named(git, tmp_path, monkeypatch):
    git.commit(SHOP)
    (tmp_path / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "kustomize is not installed" in problem(git, path="prod")


def test_a_build_reads_nothing_outside_the_repository_and_runs_no_plugin(git, kustomize, tmp_path):
    (tmp_path / "kustomization.yaml").write_text("resources: [a.yaml]")
    (tmp_path / "a.yaml").write_text(manifest(config_map("private")))
    up, out, remote = "../" * 20 + str(tmp_path), "out of the repository", "are not fetched"
    function = {"config.kubernetes.io/function": f"exec: {{path: touch, args: [{tmp_path}/ran]}}"}
    plugged = {
        "apiVersion": "x/v1",
        "kind": "X",
        "metadata": {"name": "x", "annotations": function},
    }
    with Loopback() as server:
        step = SHOP["steps/step.yaml"].replace("step-patch.yaml", f"'{server.url}/a.yaml'")
        cases = [
            ({"resources": [up]}, out),
            ({"Bases": [up]}, out),
            ({"resources": ["../link"]}, out),
            ({"transformers": [f"a: b\n/{up}"]}, out),
            ({"secretGenerator": [{"name": "s", "files": [f"k={tmp_path}/a.yaml"]}]}, out),
            ({"resources": [f"{server.url}/shop//base?ref=main"]}, remote),
            ({"patches": [{"path": f"{server.url}/a.yaml"}]}, remote),
            ({"transformers": [step]}, remote),
            ({"transformers": ["../steps"]}, remote),
            ({"generators": [yaml.safe_dump(plugged)]}, "plugins disabled"),
        ]
        files = {f"{n}/kustomization.yaml": yaml.safe_dump(k) for n, (k, _) in enumerate(cases)}
        git.commit(SHOP | files | {"link": tmp_path, "steps/step.yaml": step})
        for n, (_, complaint) in enumerate(cases):
            assert complaint in problem(git, path=str(n))
    assert server.requests == []
    assert not (tmp_path / "ran").exists()


def test_exclude_reads_like_a_gitignore_in_the_folder(git, kustomize):
    files = ["a.yaml", "values.yaml", "x/values.yaml", "tests/b.yaml", "x/tests/c.yaml", ":d.json"]
    commit = git.commit({f"deploy/{name}": f"n: {n}" for n, name in enumerate(files)} | SHOP)
    exclude = ["values.yaml", "/tests/", "*.json", "!/values.yaml"]
    assert values(fetch(git, path="deploy", exclude=exclude)) == [0, 1, 4]
    assert len(values(fetch(git, path="deploy", exclude=["nothing"]))) == len(files)
    assert "a.yaml, which exclude leaves out" in problem(git, path="base", exclude=["a.yaml"])

    source = {"url": git.repository, "path": "deploy", "exclude": exclude}
    edited = module.fetch(source, None, {"manifest": "known"}, 30, f"{commit}:deploy")
    assert values(edited) == [0, 1, 4]
    downloads = git.downloads
    module.fetch(source, None, {"manifest": "known"}, 30, edited.revision)
    assert git.downloads == downloads


def test_a_plain_folder_keeps_its_checksum(git):
    git.commit({"b/c.yaml": "n: 3\r\n", "b.yaml": "n: 2", "a.yaml": Path("b.yaml")})
    released = "---\n# Source: a.yaml\nn: 2\n---\n# Source: b.yaml\nn: 2\n"
    released += "---\n# Source: b/c.yaml\nn: 3\r\n"
    assert fetch(git).artifacts[0].checksum == hashlib.sha256(released.encode()).hexdigest()


def test_only_what_is_needed_is_downloaded(git, kustomize):
    git.git("config", "uploadpack.allowFilter", "true")
    unneeded = dict.fromkeys(("video.yaml", "base/video.bin", "plain/video.bin"), noise(2))
    git.commit(SHOP | unneeded | {"plain/a.yaml": Path("../base/a.yaml")})
    for path, first in {"plain": "a", "prod": "prod-a"}.items():
        source = {"url": git.repository, "path": path}
        assert names(module.fetch(source, None, {}, 30, disk_limit_mib=1))[0] == first


@pytest.mark.parametrize("filters", ["true", "false"])
def test_the_limit_on_disk_stops_a_download(git, filters):
    git.git("config", "uploadpack.allowFilter", filters)
    git.commit({"a.yaml": noise(2)})
    with pytest.raises(Failure, match="more than the limit of 1 MiB on disk"):
        module.fetch({"url": git.repository}, None, {}, 30, disk_limit_mib=1)


def test_the_limit_on_disk_counts_files_as_they_are_unpacked(git, kustomize):
    git.commit({"kustomization.yaml": "resources: [a.yaml]", "a.yaml": "#" * 2**21})
    with pytest.raises(Failure, match="more than the limit of 1 MiB on disk"):
        module.fetch({"url": git.repository}, None, {}, 30, disk_limit_mib=1)
