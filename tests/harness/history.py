"""The first release, as this repository's history has it."""

import subprocess

import pytest

from tests.harness.project import REPOSITORY

RELEASE = "056f85dd9bacdb66cef96daf077e1e85ebea4986"


def archive_release(output, *options, paths=()):
    """Skips the test where that commit cannot be had."""
    command = ("git", "archive", f"--output={output}", *options, RELEASE, *paths)
    try:
        subprocess.run(command, cwd=REPOSITORY, check=True, capture_output=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"the history lacks release {RELEASE[:7]}; run `git fetch --unshallow`")
    return output
