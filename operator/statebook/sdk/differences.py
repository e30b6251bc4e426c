"""Finds what in a project behaves differently here than under ansible-operator."""

from statebook.config.watch import Project


def differences(project: Project) -> list[str]:
    """One line each. None is a mistake: the project runs all the same."""
    return [
        f"{watch.kind}: Jinja in an object's spec stays text; `markUnsafe: false` evaluates it"
        for watch in project.sdk_watches
        if "markUnsafe" not in watch.written
    ]
