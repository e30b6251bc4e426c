"""What is remembered for tasks on hosts is what Ansible would have worked out again."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ansible.release import __version__


@pytest.mark.skipif(__version__.startswith("2.18."), reason="needs ansible-core 2.19")
def test_payloads_and_the_need_for_a_terminal_are_ansibles_own(programs, tmp_path):
    command = [sys.executable, "-P", Path(__file__).with_name("remote_stand_ins.py")]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    ansibles, ours = json.loads(done.stdout)
    assert set(ansibles["pipelines"]) == {True, False}
    assert ours == ansibles
