"""Former names of tests/harness, until the last test that uses them has moved."""

from tests.harness.objects import OPEN, core, crd, record, says
from tests.harness.scripted import ALL, BASIC, states
from tests.harness.scripted import ScriptedProject as Stage

__all__ = ["ALL", "BASIC", "OPEN", "Stage", "core", "crd", "record", "says", "states"]
