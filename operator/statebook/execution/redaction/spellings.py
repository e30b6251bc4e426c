"""The ways in which a secret's value comes to be written."""

import base64
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

import yaml

QUOTES = "'\"\\"
QUOTING = re.compile(r"""\\[nrt]|[ \t\r\n'"\\]""")
"""What quoting, escaping, indenting and wrapping add to a text, however often it is done.

Secrets and text are compared without it, so only other changes need a spelling of their own.
"""

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_GO_JSON = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}
_URL_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s/@]+)@")


def passwords_in(value: str) -> set[str]:
    """A client takes a connection string apart, and may then print the password alone."""
    return {form for found in _URL_PASSWORD.findall(value) for form in (found, unquote(found))}


def escaped(value: str) -> set[str]:
    """As it is, and with special characters as JSON, Go, Python and YAML write them."""
    spellings = {value, value.translate(_GO_JSON)}
    if not (value.isascii() and QUOTING.sub("", value).isprintable()):
        unicode_json = json.dumps(value, ensure_ascii=False)[1:-1]
        spellings |= {json.dumps(value)[1:-1], unicode_json, unicode_json.translate(_GO_JSON)}
        spellings |= {repr(value)[1:-1], ascii(value)[1:-1], repr(_encode(value))[2:-1]}
        for allow_unicode in (False, True):
            with suppress(UnicodeError):
                text = yaml.dump(
                    value, Dumper=_Dumper, default_style='"', allow_unicode=allow_unicode
                )
                spellings.add(text.rstrip()[1:-1])
    return spellings


def quoted(value: str) -> set[str]:
    """With its quoting, for a value too short to be recognized without."""
    once = {shlex.quote(value).removeprefix("'").removesuffix("'"), value.replace("'", "''")}
    once |= _in_a_string(value)
    # Ansible prints results as JSON, which escapes again what a module has already escaped.
    return {value, *once, *(twice for spelling in once for twice in _in_a_string(spelling))}


def _in_a_string(value: str) -> set[str]:
    # The last is for a longer string that holds both kinds of quote.
    return {json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1], repr(value + '"')[1:-2]}


def in_urls(value: str) -> Iterator[str]:
    raw = _encode(value)
    yield quote(raw)
    yield quote(raw, safe="")
    yield quote_plus(raw)


def in_base64(value: str) -> Iterator[str]:
    raw = _encode(value)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        whole = encode(raw).decode()
        yield whole
        if len(last_line := whole[len(whole) // 76 * 76 :]) >= 6:  # as base64(1) and MIME wrap it
            yield last_line
        # Inside a longer text, as in "user:password", the value starts at one of three offsets.
        # The characters at either end also depend on its neighbours, so they are left out.
        for offset in range(3):
            first, last = -(-offset * 8 // 6), (offset + len(raw)) * 8 // 6
            if last - first >= 4:
                yield encode(bytes(offset) + raw).decode()[first:last]


def _encode(value: str) -> bytes:
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return value.encode(errors="surrogatepass")
