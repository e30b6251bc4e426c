"""Which tests `make quick` runs, and which lane each file of `make test` gets."""

import re
import sys

from tests.authoring.files import write
from tests.authoring.shell import attempt, environment
from tests.harness.lanes import deal
from tests.harness.project import REPOSITORY

SUITE = """
    import socket, subprocess, pytest

    @pytest.fixture
    def tool(programs): ...

    def test_pure(): ...
    def test_declared(tool): subprocess.run(["true"])
    def test_served(namespace): ...
    @pytest.mark.long
    def test_long(): ...
    def test_hidden_process(): subprocess.run(["true"])
    def test_hidden_server(): socket.create_server(("127.0.0.1", 0))
"""


def test_quick_tests_are_chosen_by_their_fixtures_and_may_start_nothing(tmp_path, programs):
    write(tmp_path, {"test_suite.py": SUITE})
    command = (sys.executable, "-m", "pytest", "-p", "tests.harness.markers", "-m", "quick", "-rA")
    env = environment(tmp_path) | {"PYTHONPATH": str(REPOSITORY)}
    output = attempt(*command, cwd=tmp_path, env=env).stdout
    assert re.findall(r"^(PASSED|FAILED|ERROR) test_suite.py::test_(\w+)", output, re.M) == [
        ("PASSED", "pure"),
        ("FAILED", "hidden_process"),
        ("FAILED", "hidden_server"),
    ]
    assert "starts a process. Use the fixture `programs`" in output
    assert "starts a server. Use the fixture `servers`" in output


def test_lanes_are_level_whatever_the_order_of_the_files():
    seconds = {"a": 10, "b": 60, "c": 30, "d": 30, "e": 20, "f": 30}
    for count in (1, 2, 3):
        lanes = deal(seconds, count)
        assert lanes == deal(dict(reversed(seconds.items())), count)
        for lane in range(count):
            assert sum(seconds[file] for file in lanes if lanes[file] == lane) == 180 / count


def test_a_file_without_quick_tests_is_left_out_until_it_or_a_fixture_changes(tmp_path, programs):
    def outcome(files):
        write(tmp_path, files)
        plugins = ("-p", "tests.harness.markers", "-p", "tests.harness.quick_files")
        command = (sys.executable, "-m", "pytest", *plugins, "-m", "quick", "-q", "-Wignore")
        env = environment(tmp_path) | {"PYTHONPATH": str(REPOSITORY)}
        return attempt(*command, cwd=tmp_path, env=env).stdout.splitlines()[-1].split(" in ")[0]

    fixture = "import pytest\n@pytest.fixture\ndef tool({}): ..."
    suite = {"test_a.py": "def test_a(): ...", "test_b.py": "def test_b(tool): ..."}
    assert outcome(suite | {"conftest.py": fixture.format("programs")}) == "1 passed, 1 deselected"
    assert outcome({}) == "1 passed"
    assert outcome({"test_b.py": "def test_c(tool): ..."}) == "1 passed, 1 deselected"
    assert outcome({"conftest.py": fixture.format("")}) == "2 passed"
