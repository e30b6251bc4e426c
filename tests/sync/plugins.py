"""Imports the collection's code as Ansible does."""

import importlib
import sys
from pathlib import Path

import statebook

sys.path.append(str(Path(statebook.__file__).parent / "collections"))


def plugin(name):
    return importlib.import_module(f"ansible_collections.statebook.core.plugins.{name}")


Failure = plugin("module_utils.sync_failure").Failure
Refusal = plugin("module_utils.sync_failure").Refusal
