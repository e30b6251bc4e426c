import textwrap

import pytest

from statebook.config.load import load_project
from statebook.errors import ConfigError

HEAD = "- group: db.example.com\n  version: v1\n  kind: Database\n"


class Folder:
    """A project with the playbooks a.yml and b.yml. An entry's own keys start on line 4."""

    def __init__(self, root):
        self.root = root
        self.write({"a.yml": "[]", "b.yml": "[]"})

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def project(self, keys="states: {Initial: a.yml}"):
        keys = textwrap.indent(textwrap.dedent(keys).lstrip("\n"), "  ")
        self.write({"watches.yaml": HEAD + keys})
        return load_project(self.root / "watches.yaml")

    def watch(self, keys):
        return self.project(keys).watches[0]

    def mistakes(self, keys):
        with pytest.raises(ConfigError) as raised:
            self.project(keys)
        return str(raised.value).splitlines()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("ANSIBLE_ROLES_PATH", "ANSIBLE_CONFIG", "ANSIBLE_COLLECTIONS_PATH"):
        monkeypatch.delenv(name, raising=False)
    return Folder(tmp_path)
