"""A PlaybookRun means to its reader what it meant to its writer, and is safe to print."""

import base64
import gzip
import json
from dataclasses import replace

import pytest

from statebook.errors import StatebookError
from statebook.history.installation import playbook_run_crd
from statebook.history.playbook_run import (
    ObjectReference,
    PlaybookRun,
    RunResult,
    RunSpec,
    RunStatus,
    TaskRecord,
    TaskTime,
    Transcript,
    decode,
    encode,
)
from statebook.lifecycle.counts import Counts
from tests.harness.objects import core

RUN = PlaybookRun(
    RunSpec("0a1b2c3d", ObjectReference("v1", "ConfigMap", "one", "1"), "Created", "Drift", 1e9),
    RunStatus(
        RunResult.FAILED,
        seconds=75.0,
        counts=Counts(ok=1, failed=1),
        hosts={"web": Counts(ok=1, failed=1)},
        tasks=(TaskRecord("Copy", "web", "failed", "site.yml:3", 1.5, "no room", diff="-a\n+b\n"),),
        timings=(TaskTime("Copy", "site.yml:3", 1.5),),
        output=Transcript(("a", "b"), 3, ("f", "g")),
    ),
)


def test_a_follower_gets_each_line_once_and_hears_of_those_that_it_missed():
    output = RUN.status.output
    assert output.length == 7
    assert output.since(0) == ["a", "b", "[... 3 lines omitted ...]", "f", "g"]
    assert output.since(3) == ["[... 2 lines omitted ...]", "f", "g"]
    assert [output.since(shown) for shown in (5, 6, 7)] == [["f", "g"], ["g"], []]


def test_what_someone_else_wrote_is_made_safe_or_refused():
    stored = encode(RUN, "shop", "one")
    lines = json.dumps({"head": ["\x1b[2Jgone\r\u202e"]}).encode()
    stored["status"] |= {"output": base64.b64encode(gzip.compress(lines)).decode(), "new": 1}
    assert decode(stored).status.output.head == (r"\x1b[2Jgone\r\u202e",)
    for output in ("not base64", "AAAA", base64.b64encode(gzip.compress(b" " * 9_000_000))):
        stored["status"]["output"] = output if isinstance(output, str) else output.decode()
        with pytest.raises(StatebookError, match=r"one cannot be read \(status.output"):
            decode(stored)


def test_the_cluster_keeps_a_whole_record_and_shows_it_in_columns(cluster, namespace):
    cluster.apply([playbook_run_crd()])
    owner = cluster.create(core("ConfigMap", "one", namespace))
    about = replace(RUN.spec.object, uid=owner["metadata"]["uid"])
    run = replace(RUN, spec=replace(RUN.spec, object=about))
    cluster.create(encode(run, namespace, "a-run"))
    assert cluster.runs(owner) == [run]
    table = cluster.kubectl("get", "playbookruns", "-n", namespace).splitlines()
    assert " ".join(table[1].split()[:8]) == "a-run ConfigMap one Created Drift Failed 0 1m15s"
