"""Runs as people see them: the PlaybookRun, how one is gathered, and which of them are kept."""
