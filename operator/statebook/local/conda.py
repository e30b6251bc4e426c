"""Installs packages from conda-forge: `python -m statebook.local.conda WORK PREFIX PACKAGE...`.

Files land in WORK/prefix, ready to be renamed to PREFIX. Progress goes to standard error, and the
cause of a failure to standard output.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(work: Path, prefix: Path, packages: list[str]) -> None:
    on_terminal = sys.stderr.isatty()
    print("  reading the package index", file=sys.stderr)
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=work / "index", show_progress=on_terminal),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"  downloading {len(records)} packages, {megabytes:.0f} MB", file=sys.stderr)
    await rattler.install(
        records,
        work / "prefix",
        alternative_target_prefix=prefix,
        cache_dir=work / "packages",
        show_progress=on_terminal,
    )


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except (Exception, KeyboardInterrupt) as error:  # rattler's errors share no base class
        print(error, flush=True)
        status = 1
    # rattler's threads may still call into Python while the interpreter is shutting down.
    os._exit(status)
