"""Deals the test files into one lane for each xdist worker, with about equal running times.

Tests in a worker share a control plane. The lanes depend only on the tests and the number of
workers, so each test has the same predecessors in every run, and a failure that depends on them
can be repeated.
"""

import json
from collections import Counter
from pathlib import Path

import pytest

DURATIONS = Path(__file__).with_name("durations.json")
"""Seconds for each file. `make durations` measures them again."""
GUESS = 2.5
"""Seconds for a test that is not quick, in a file that has not been measured."""


def deal(seconds, count):
    """Each file's lane: the longest files first, each into the lane that is shortest so far."""
    lengths, lanes = [0] * count, {}
    for file in sorted(seconds, key=lambda file: (-seconds[file], file)):
        lanes[file] = lengths.index(min(lengths))
        lengths[lanes[file]] += seconds[file]
    return lanes


def file_of(nodeid, long):
    """A file's long tests run apart from its others, so they count as a file of their own."""
    return nodeid.partition("::")[0] + (" long" if long else "")


def pytest_addoption(parser):
    parser.addoption("--record-durations", action="store_true", help=f"update {DURATIONS.name}")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """A wrapper, so that the groups are there before xdist reads them."""
    if worker := getattr(config, "workerinput", None):
        measured = json.loads(DURATIONS.read_text())
        for long in (False, True):
            tests = [item for item in items if bool(item.get_closest_marker("long")) == long]
            guessed = Counter()
            for item in tests:
                quick = item.get_closest_marker("quick")
                guessed[file_of(item.nodeid, long)] += 0 if quick else GUESS
            seconds = {file: measured.get(file, guess) for file, guess in guessed.items()}
            lanes = deal(seconds, worker["workercount"])
            for item in tests:
                item.add_marker(pytest.mark.xdist_group(f"lane{lanes[file_of(item.nodeid, long)]}"))
    return (yield)


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("record_durations"):
        return
    seconds = Counter()
    for reports in terminalreporter.stats.values():
        for report in reports:
            if isinstance(report, pytest.TestReport):
                seconds[file_of(report.nodeid, "long" in report.keywords)] += report.duration
    known = json.loads(DURATIONS.read_text()) | {file: round(n) for file, n in seconds.items()}
    kept = {file: n for file, n in known.items() if (config.rootpath / file.split()[0]).exists()}
    DURATIONS.write_text(json.dumps(kept, indent=2, sort_keys=True) + "\n")
