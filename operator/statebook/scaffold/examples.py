"""The projects in examples/, which `statebook init --from` copies whole."""

from statebook.scaffold.bundled import bundled_root


def example_names() -> list[str]:
    return sorted(file.parent.name for file in bundled_root().glob("examples/*/watches.yaml"))


def example_files(name: str) -> dict[str, bytes]:
    """Without the hidden folders and bytecode that installing or running it has left there."""
    root = bundled_root() / "examples" / name
    paths = (path.relative_to(root) for path in sorted(root.rglob("*")) if path.is_file())
    return {
        path.as_posix(): (root / path).read_bytes()
        for path in paths
        if not any(folder.startswith((".", "__pycache__")) for folder in path.parts[:-1])
    }
