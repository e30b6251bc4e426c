import pytest
from typer import Typer
from typer.testing import CliRunner

from statebook.cli.run import run
from tests.sdk.sample import Sample


@pytest.fixture(scope="session")
def new_sample(cluster, start_operator, tmp_path_factory):
    return lambda: Sample(cluster, start_operator, tmp_path_factory.mktemp("sdk"))


@pytest.fixture
def project(sample):
    """Each module has a `sample` of its own."""
    return sample


@pytest.fixture
def options_for(tmp_path, monkeypatch):
    """What `statebook run` would start the operator with, given each kind's keys and flags."""
    started, app = [], Typer()
    app.command()(run)
    monkeypatch.delenv("OPERATOR_NAME", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yml").write_text("[]")

    def options_for(kinds, *flags):
        entries = (f"- {{group: example.com, version: v1, kind: {k}, {kinds[k]}}}" for k in kinds)
        (tmp_path / "watches.yaml").write_text("\n".join(entries))
        CliRunner().invoke(
            app, flags, catch_exceptions=False, obj=lambda _, options: started.append(options)
        )
        return started.pop()

    return options_for
