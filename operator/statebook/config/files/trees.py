"""Reads the YAML of watches.yaml and of playbooks into values that know their lines."""

from dataclasses import dataclass
from typing import Any

import yaml

from statebook.collections.ansible_collections.statebook.core.plugins.module_utils import yaml_tree
from statebook.config.files.mistakes import Mistakes, Place
from statebook.config.files.scalars import PLAIN_TAGS, scalar_value

MAX_BYTES = yaml_tree.MAX_BYTES
MAX_DEPTH = yaml_tree.MAX_DEPTH

_DIALECT = yaml_tree.Dialect(
    scalar_value,
    key=lambda event: event.value,  # as in JSON, `on` and `80` are not a boolean and a number
    tags=PLAIN_TAGS,
    merges_overwrite=False,
    wording={
        "tag": "the tag {} is not supported; write a plain value",
        "duplicate": 'duplicate key "{}", first on line {}',
        "alias": "*{} names no anchor that ends above it",
        "depth": "nested deeper than the limit of {} levels",
        "size": "past the limit of {}, counting what aliases repeat",
    },
)


@dataclass(frozen=True)
class Document:
    value: Any
    place: Place


def parse_located(text: str, mistakes: Mistakes) -> list[Document]:
    """A mistake that can be read past is only added to `mistakes`."""
    try:
        trees = yaml_tree.TreeBuilder(_DIALECT, mistakes.add).documents(
            yaml.parse(text, yaml_tree.PARSER)
        )
        return [Document(value, Place(mistakes, lines)) for value, lines in trees]
    except yaml_tree.Mistake as mistake:
        mistakes.add(mistake.line, str(mistake))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = yaml_tree.syntax_hint(text, line) or _explained(error)
        mistakes.add(line, f"not valid YAML: {cause}")
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        mistakes.add(line, "not valid YAML: it holds a control character; remove it")
    raise mistakes.error()


def _explained(error: yaml.MarkedYAMLError) -> str:
    if error.context and error.context_mark:
        return f"{error.problem}, {error.context} from line {error.context_mark.line + 1}"
    return f"{error.problem}; check the indentation, and quote text that holds a colon"
