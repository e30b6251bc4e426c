"""The start-up check knows each private attribute of Ansible that the hooks and callback read."""

import ast
import re
from pathlib import Path

from statebook.execution import hooks

FOLDER = Path(hooks.__file__).parent


def test_every_private_attribute_in_the_hooks_is_checked_at_start_up():
    sources = [*FOLDER.glob("*.py"), *FOLDER.with_name("callbacks").glob("*.py")]
    used = {
        node.attr
        for path in sources
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and re.match("_[a-z]", node.attr)
        and ast.unparse(node.value) not in ("self", "os")
    }
    # The source, because some names are checked on other releases than this one.
    checked = set(re.findall(r"\.(_\w+)", (FOLDER / "__init__.py").read_text()))
    assert "_failed_hosts" in used
    assert used - checked == set()
