"""Reads a project's text files however they were saved, and the YAML of watches and playbooks.

Manifests are read by `manifests.py` instead, since kubectl's YAML is another dialect.
"""

import codecs
import json
import re
from pathlib import Path
from typing import Any

from statebook.config.files.mistakes import Mistakes, shown
from statebook.config.files.trees import MAX_BYTES, Document, parse_located
from statebook.errors import ConfigError

_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|\t|(?<![\w.])-?[0-9.]++[eE][-+]?[0-9]+')
_JSON_ESCAPE = re.compile(r"(?i)(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\.")
_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_documents(path: Path) -> list[Any]:
    """The file's documents as plain JSON values, without the empty ones."""
    mistakes = Mistakes(path)
    documents = read_located(mistakes)
    mistakes.raise_any()
    return [document.value for document in documents]


def read_located(mistakes: Mistakes) -> list[Document]:
    """Reads `mistakes.file`. A mistake that can be read past is only added to `mistakes`."""
    return parse_located(read_source(mistakes.file), mistakes)


def read_source(path: Path) -> str:
    """The file as YAML, even if it is JSON."""
    text = read_text(path)
    return _json_as_yaml(text) if path.suffix.lower() == ".json" else text


def read_text(path: Path) -> str:
    """UTF-8, or what a byte order mark says, with Unix line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{shown(path)}: cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{shown(path)}: larger than the limit of {MAX_BYTES >> 20} MiB")
    encoding = next((name for mark, name in _ENCODINGS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise ConfigError(f"{shown(path)}:{line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise ConfigError(f"{shown(path)}: not UTF-8 text; save the file as UTF-8")
    # Files joined with `cat` carry a byte order mark at the start of each part.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def _json_as_yaml(text: str) -> str:
    """JSON is YAML but for its tabs, exponents and surrogate pairs. Lines keep their numbers."""

    def unescape(escape: re.Match[str]) -> str:
        return str(json.loads(f'"{escape[0]}"')) if escape[1] else escape[0]

    def respell(token: re.Match[str]) -> str:
        if token[0].startswith('"'):
            return _JSON_ESCAPE.sub(unescape, token[0])
        return " " if token[0] == "\t" else f"!!float {token[0]}"

    return _JSON_TOKEN.sub(respell, text)
