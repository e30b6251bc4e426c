"""`statebook init`, the schema for editors, and the help."""

import json

import jsonschema
import pytest
import typer

from statebook.cli import app
from statebook.config.crds import completed_crds
from statebook.config.files.documents import read_documents
from statebook.config.load import load_project
from statebook.review.samples import sample_findings
from statebook.scaffold.bundled import GROUPS
from tests.authoring.files import REPOSITORY, write

SITE = ("--group", "web.example.com", "--kind", "Site")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("kind", "plural"),
    [("Policy", "policies"), ("Gateway", "gateways"), ("Ingress", "ingresses"), ("On", "ons")],
)
def test_any_valid_kind_gives_files_that_agree(statebook, tmp_path, kind, plural):
    assert statebook("init", "my op", "--group", "1.5", "--kind", kind).status == 0
    project = load_project(tmp_path / "my op/watches.yaml")
    (crd,) = completed_crds(project)
    assert (project.watches[0].group, project.watches[0].kind) == ("1.5", kind)
    assert crd["spec"]["names"] == {"kind": kind, "plural": plural, "singular": kind.lower()}
    assert list(sample_findings(project, [crd])) == []


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--kind", "Shop"), "statebook init new --group web.example.com --kind Shop"),
        (("--group", "web", "--kind", "Site"), "with a dot"),
        (("--group", "web.example.com/v1", "--kind", "Site"), "must be a domain"),
        (("--group", "apps.k8s.io", "--kind", "Site"), "reserved"),
        (("--group", "a.b", "--kind", "web-site"), "such as WebSite"),
        (("--group", "a.b", "--kind", "../Up"), "must be a capital"),
        (("--from", "sync", "--kind", "Site"), "omit --group and --kind"),
    ],
)
def test_a_bad_name_is_refused_with_the_fix_and_nothing_is_written(
    statebook, tmp_path, flags, said
):
    result = statebook("init", "new", *flags)
    assert result.status == 2
    assert said in result.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("mine", ["playbooks/apply.yml", "crds"])
def test_a_file_in_the_way_stops_everything(statebook, tmp_path, mine):
    before = contents(write(tmp_path, {mine: "mine"}))
    result = statebook("init", ".", *SITE)
    assert result.status == 2
    assert f"not to overwrite {mine};" in result.err
    assert contents(tmp_path) == before


def test_nothing_is_written_through_a_dangling_link(statebook, tmp_path):
    (tmp_path / "watches.yaml").symlink_to(tmp_path / "elsewhere")
    assert statebook("init", ".", *SITE).status == 2
    assert not (tmp_path / "elsewhere").exists()


def test_a_new_repository_keeps_its_readme(statebook, tmp_path):
    write(tmp_path, {"README.md": "mine"})
    assert "Kept your README.md" in statebook("init", ".", *SITE).out
    assert (tmp_path / "README.md").read_text() == "mine"
    assert load_project(tmp_path / "watches.yaml").watches


def test_the_copies_together_are_the_bundled_operators(statebook, tmp_path):
    original = load_project(REPOSITORY / "watches.yaml")
    revisions, crds, samples = {}, [], set()
    for name in GROUPS:
        assert statebook("init", name, "--from", name).status == 0
        copy = load_project(tmp_path / name / "watches.yaml")
        revisions |= {watch.kind: (watch.revision, watch.rules) for watch in copy.watches}
        crds += completed_crds(copy)
        samples |= {path.name for path in (tmp_path / name / "samples").iterdir()}
        assert len(completed_crds(copy)) == len(copy.watches)
    assert revisions == {watch.kind: (watch.revision, watch.rules) for watch in original.watches}
    assert sorted(crds, key=str) == sorted(completed_crds(original), key=str)
    assert samples == {path.name for path in (REPOSITORY / "samples").iterdir()}


def test_the_published_schema_is_current(statebook):
    published = (REPOSITORY / "docs/watches.schema.json").read_text()
    fix = "run: statebook schema > docs/watches.schema.json"
    assert json.loads(published) == json.loads(statebook("schema").out), fix


def test_the_schema_accepts_our_projects_and_refuses_a_misspelt_key(site):
    validator = jsonschema.Draft202012Validator(
        json.loads((site / "watches.schema.json").read_text())
    )
    for root in (REPOSITORY, site):
        (entries,) = read_documents(root / "watches.yaml")
        validator.validate(entries)
    assert not validator.is_valid([entries[0] | {"reaplyPeriod": "1h"}])


def commands(group, above=()):
    yield above
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, (*above, name))


@pytest.mark.parametrize("words", list(commands(typer.main.get_command(app))), ids=" ".join)
def test_every_command_has_an_example_and_is_in_the_manual(statebook, words):
    assert "Example: " in statebook(*words, "--help").out
    assert " ".join(["statebook", *words[:1]]) in (REPOSITORY / "docs/commands.md").read_text()
