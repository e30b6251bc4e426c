"""Warns when roles written for ansible-operator meet a stricter Ansible than its image has."""

from collections.abc import Iterator
from importlib.metadata import version

from statebook.config.watch import Project

SDK_ANSIBLE = (2, 18)
"""The ansible-core of that image, which the extra `sdk` pins."""


def version_warnings(project: Project) -> Iterator[str]:
    kinds = [watch.kind for watch in project.sdk_watches]
    # A kind that has moved to states still runs its old finalizer.
    kinds += [watch.kind for watch in project.watches if watch.former and watch.former.finalizer]
    installed = version("ansible-core")
    if kinds and tuple(map(int, installed.split(".")[:2])) > SDK_ANSIBLE:
        yield (
            f"{', '.join(kinds)}: this is ansible-core {installed}, and ansible-operator has "
            f"{SDK_ANSIBLE[0]}.{SDK_ANSIBLE[1]}. Tasks that pass there can fail here, such as one "
            "with `when: items | length`. Install Statebook with the extra `sdk`, or use the image "
            "that `--target sdk` builds"
        )
