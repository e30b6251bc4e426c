"""Parses a project's YAML files before its first run.

A run still reads each file, and gets a fresh copy of the parsed document only if the name and the
text are the same. So an edit is seen at once, and positions in errors are right. A file that is
vaulted, holds a vaulted value, or makes the parser warn or fail is left to each run.
"""

import hashlib
import io
import pickle
import zlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ansible.parsing.dataloader import DataLoader
from ansible.utils.display import Display

from statebook.execution.warm.internals.shortcuts import ahead
from statebook.execution.warm.internals.speedups import RELEASE, skipped, speedup

NAME = "parsed YAML"

_NEEDED = {"ansible.parsing.dataloader:DataLoader.load": "data file_name show_content json_only"}
if RELEASE < (2, 19):
    _NEEDED["ansible.parsing.ajson:AnsibleJSONDecoder.set_secrets"] = "secrets"
else:
    _NEEDED["ansible.module_utils._internal._datatag:AnsibleTagHelper.tags"] = "value"
    _NEEDED["ansible.parsing.dataloader:DataLoader.load_from_file"] = "trusted_as_template"


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if any(word in type(value).__name__ for word in ("Vault", "Encrypted")):
            raise pickle.PicklingError("a vaulted value needs the passwords of its run")
        return NotImplemented


@speedup(NAME, needs=_NEEDED)
def parse_once(paths: list[Path]) -> None:
    parsed = dict(ahead.in_a_fork(NAME, partial(_parse, paths)))
    names = set(map(str, paths))
    load = DataLoader.load

    def loading(self: Any, data: Any, *more: Any, **named: Any) -> Any:
        # This is how load_from_file calls it.
        if not more and named.get("file_name") in names and not named.get("json_only"):
            if document := parsed.get(_key(data, named["file_name"])):
                _hand_over_passwords(self)
                return pickle.loads(zlib.decompress(document))
            skipped(NAME, "a file was edited since start-up, uses the vault, or causes a warning")
        return load(self, data, *more, **named)

    DataLoader.load = loading


def _parse(paths: list[Path]) -> Iterator[tuple[Hashable, bytes]]:
    load = DataLoader.load
    trusted = {} if RELEASE < (2, 19) else {"trusted_as_template": True}
    keys: list[Hashable] = []

    def loading(self: Any, data: str, file_name: str, **named: Any) -> Any:
        keys.append(_key(data, file_name))
        return load(self, data, file_name, **named)

    def warn(*_: object, **__: object) -> None:
        keys.clear()  # each run must hear it

    DataLoader.load = loading
    Display.warning = Display.deprecated = Display.error_as_warning = warn
    for path in paths:
        keys.clear()
        with suppress(Exception):  # the run that needs it will say what is wrong
            document = DataLoader().load_from_file(str(path), cache="none", unsafe=True, **trusted)
            _Pickler(pickled := io.BytesIO()).dump(document)
            if keys:
                yield keys[0], zlib.compress(pickled.getvalue(), 1)


def _key(text: object, file_name: str) -> Hashable:
    if not isinstance(text, str):
        return None
    digest = hashlib.sha256(str.encode(text, errors="surrogatepass")).digest()
    if RELEASE < (2, 19):
        return file_name, digest
    from ansible.module_utils._internal._datatag import AnsibleTagHelper

    # The text's tags say if it is trusted and where it is from, and its values inherit them.
    return file_name, digest, frozenset(AnsibleTagHelper.tags(text))


def _hand_over_passwords(loader: Any) -> None:
    """On 2.18, parsing a file is also how the JSON decoder learns the vault's passwords."""
    if RELEASE < (2, 19):
        from ansible.parsing.ajson import AnsibleJSONDecoder

        AnsibleJSONDecoder.set_secrets(loader._vault.secrets)
