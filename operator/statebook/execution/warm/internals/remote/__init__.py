"""The speed-ups for tasks on other machines. A project that has none does not wait for them."""

from collections.abc import Mapping
from pathlib import Path

from statebook.execution.warm.internals.remote import batches, payloads, repeats, sessions


def speed_up(modules: Mapping[str, str]) -> list[Path]:
    """`modules` has names by path. Returns the files that must not change under the launcher."""
    files_read: list[Path] = []
    payloads.share(modules, files_read)
    repeats.wrap_quickly(modules)
    repeats.parse_ssh_args_once()
    sessions.skip_the_client()
    batches.reuse_workers()
    return files_read
