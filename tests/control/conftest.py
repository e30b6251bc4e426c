import sys

import pytest


@pytest.fixture
def deep_stack():
    """Lets the test's own client handle objects that the operator must do without this."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(10_000)
    yield
    sys.setrecursionlimit(before)
