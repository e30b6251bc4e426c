"""Runs the parts of the benchmark, which are the modules in benchmarks/parts."""

import argparse
import compileall
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from pkgutil import iter_modules

import statebook
from benchmarks import comparison, parts

PARTS = {
    module.name: import_module(f"{parts.__name__}.{module.name}")
    for module in iter_modules(parts.__path__)
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    modules = [comparison, *PARTS.values()]
    for module in modules:
        if hasattr(module, "add_options"):
            module.add_options(parser)
    options = parser.parse_args()
    for module in modules:  # now, and not after the parts before it have taken their minutes
        if hasattr(module, "check_options"):
            module.check_options(parser, options)

    compileall.compile_dir(Path(statebook.__file__).parent, quiet=1)
    versions = ", ".join(f"{name} {version(name)}" for name in ("ansible-core", "kubernetes"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}")
    for name in options.only:
        PARTS[name].run(options)


if __name__ == "__main__":
    main()
