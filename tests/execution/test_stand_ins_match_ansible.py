"""Each quicker stand-in for a function of Ansible gives what that function gives.

The comparison is a program of its own, since applying a shortcut changes Ansible for good.
"""

import json
import subprocess
import sys


def test_stand_ins_give_ansibles_own_answers_on_random_values(programs, tmp_path):
    command = [sys.executable, "-P", __file__.replace("test_stand_ins_match_ansible", "stand_ins")]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=tmp_path, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    ansibles, ours = json.loads(done.stdout)
    assert len(ansibles) > 500
    for expected, seen in zip(ansibles, ours, strict=True):
        assert seen == expected
