"""Errors that a person can act on. The command line prints them without a traceback."""


class StatebookError(Exception):
    """Its message names the cause and the fix."""

    exit_status = 1


class ConfigError(StatebookError):
    """A mistake in a project's files or flags, found before the cluster is touched."""

    exit_status = 2
