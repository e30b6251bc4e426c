"""Python's own look-ups of the user, which kopf and Ansible make, work without a passwd entry."""

import getpass
import os
from pathlib import Path

import pytest

from statebook.service.user import named_user


@pytest.mark.parametrize(("given", "home"), [({}, "/"), ({"HOME": "/tmp"}, "/tmp")])
def test_it_has_a_name_and_a_home(monkeypatch, given, home):
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.setattr("os.environ", dict(given))
    with named_user():
        assert (getpass.getuser(), Path.home()) == (f"statebook-{os.getuid()}", Path(home))
