"""Checks `conversions`, and finds the way from one version to another."""

from collections.abc import Sequence

from statebook.config.ansible.layout import Layout, is_file
from statebook.config.files.mistakes import Place
from statebook.config.files.templates import Template
from statebook.config.watch import Conversion
from statebook.config.watches.schema import ConversionSchema
from statebook.errors import ConfigError


def build_conversions(
    listed: Sequence[ConversionSchema], version: str, layout: Layout, place: Place
) -> tuple[Conversion, ...]:
    pairs = [(given.from_version, given.to_version) for given in listed]
    conversions = []
    for n, (source, target) in enumerate(pairs):
        if source == target:
            (place / n).report(f"a conversion from {source} to itself is never used; remove it")
        elif (source, target) in pairs[:n]:
            (place / n).report(f"there are two conversions from {source} to {target}; keep one")
        elif (target, source) not in pairs:
            (place / n).report(f"the conversion back, from {target} to {source}, is missing")
        elif route([*pairs, *(pair[::-1] for pair in pairs)], source, version) is None:
            (place / n).report(f"no conversions lead from {source} to the watched {version}")
        template = layout.file(listed[n].template, "template", place / n / "template")
        if is_file(template):
            try:
                Template(template)
            except ConfigError as error:
                (place / n / "template").report(f"the template does not parse: {error}")
        conversions.append(Conversion(source, target, template))
    return tuple(conversions)


def route(pairs: Sequence[tuple[str, str]], source: str, target: str) -> list[str] | None:
    """The versions on the shortest way, after `source`. Templates to and from one hub suffice."""
    ways: dict[str, list[str]] = {source: []}
    waiting = [source]
    for version in waiting:
        for start, end in pairs:
            if start == version and end not in ways:
                ways[end] = [*ways[version], end]
                waiting.append(end)
    return ways.get(target)
