import re
import subprocess
import sys
from pathlib import Path

import pytest

from statebook.config.crds import completed_crds
from statebook.config.load import load_project

ROOT = Path(__file__).parents[2]


@pytest.fixture
def project(tmp_path):
    """The README's operator, in a group that no other test uses."""
    readme = (ROOT / "README.md").read_text().replace("example.com", "readme.example.com")
    for name, text in re.findall(r"```yaml\n# (\S+)\n(.*?)```", readme, re.DOTALL):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_operator_works_as_printed(project, cluster, namespace, start_operator):
    cluster.apply(completed_crds(load_project(project / "watches.yaml")))
    start_operator(project / "watches.yaml")
    identity = {"apiVersion": "readme.example.com/v1", "kind": "Greeting"}
    greeting = {**identity, "metadata": {"name": "hi"}, "spec": {"who": "world"}}
    cluster.wait_ready(cluster.create(greeting, namespace))
    assert cluster.get("ConfigMap", "hi", namespace)["data"] == {"text": "Hello, world"}


def test_dev_says_where_a_forgotten_crd_goes(project, programs):
    (project / "crds/greeting.yaml").unlink()
    command = [sys.executable, "-m", "statebook", "dev"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no CRD for Greeting; put it in crds/" in done.stderr


def test_every_link_between_pages_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name}: {path}#{anchor}"


def test_the_licence_of_the_ansible_that_is_shipped_is_named():
    assert re.search(r"ansible-core, which is under\sGPL-3", (ROOT / "README.md").read_text())
