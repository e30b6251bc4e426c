"""Reads a Python module of Ansible's kind, to learn what it imports and whether a fork suits it."""

import ast
import functools
import importlib
import importlib.util
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

_SUPPORT = ("ansible.module_utils", "ansible_collections.")
_NEEDS_A_PAYLOAD = (b"respawn", b"<<include_ansible_module", b"serialization_profile")
"""Such code hands its payload to another interpreter, or is rewritten while that is built."""


@dataclass(frozen=True)
class ModuleCode:
    name: str
    code: CodeType
    imports: frozenset[str]
    """What the module and its collection's support code may import, anywhere."""
    imports_at_start: tuple[str, ...]


@functools.cache
def read_module(name: str, path: str, source: bytes) -> ModuleCode | None:
    """None if only Ansible's normal path will do, or will word the error as people know it."""
    try:
        tree = _parse(source)
        imports = frozenset(_all_imports(tree, name.rpartition(".")[0], set()))
        code = compile(tree, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, ImportError, OSError):
        return None
    if not any(imported.startswith(_SUPPORT) for imported in imports):
        return None
    at_start = _imports(_outside_functions(tree), name.rpartition(".")[0])
    return ModuleCode(name, code, imports, tuple(f"{m}.{a}" if a else m for m, a in at_start))


def preload(module: ModuleCode) -> None:
    """Import what it imports. The module itself is a script, and must not run here."""
    for name in module.imports_at_start:
        with suppress(Exception, SystemExit):  # the name may be an attribute's, or optional
            importlib.import_module(name)


def _parse(source: bytes) -> ast.Module:
    if any(sign in source.lower() for sign in _NEEDS_A_PAYLOAD):
        raise ValueError("needs a payload")
    return ast.parse(source)


def _all_imports(tree: ast.Module, package: str, seen: set[str]) -> Iterator[str]:
    required = {parent for parent, _ in _imports(iter(tree.body), package)}
    for parent, attribute in _imports(ast.walk(tree), package):
        for name in (parent, f"{parent}.{attribute}") if attribute else (parent,):
            if name not in seen:
                seen.add(name)
                yield name
                if name.startswith(_SUPPORT):
                    yield from _support_imports(name, seen, name in required)


def _support_imports(name: str, seen: set[str], required: bool) -> Iterator[str]:
    if name.startswith("ansible.module_utils.six"):  # makes up its submodules as it loads
        return
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):  # as when the name is an attribute's
        spec = None
    if spec is None and required:
        raise ImportError(name)
    if spec and spec.origin and name.startswith("ansible_collections."):
        path = Path(spec.origin)
        if path.is_file():
            yield from _all_imports(_parse(path.read_bytes()), spec.parent or "", seen)


def _imports(nodes: Iterator[ast.AST], package: str) -> Iterator[tuple[str, str | None]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((parent, alias.name) for alias in node.names)


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, ast.Try):
            yield from _outside_functions(child)
