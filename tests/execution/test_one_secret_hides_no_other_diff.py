"""A task may change many files or objects, and a secret in one says nothing about the others."""

from statebook.execution.redaction import Redactor
from statebook.execution.safe_diff import safe_diff


def diff(name, *lines):
    return "\n".join([f"--- before: {name}", f"+++ after: {name}", "@@ -1 +1 @@", *lines, "", ""])


async def test_only_the_file_with_the_secret_loses_its_removed_lines():
    plain = diff("web", "-replicas: 2", "+replicas: 3")
    shown = await safe_diff(
        plain + diff("login", "-old-one", "+token: new-one") + plain, Redactor()
    )
    assert shown == plain + diff("login", "-********", "+token: ********") + plain


async def test_a_key_that_leaves_a_secret_keeps_its_name():
    text = diff("Secret", "-  old: '********'", "+  new: '******** (new)'")
    assert await safe_diff(text, Redactor()) == text
