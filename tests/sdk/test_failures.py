"""What ansible-operator takes for success, and Statebook for failure."""

import pytest

from tests.harness.objects import is_true, says

PLAY = "- hosts: {}\n  gather_facts: false\n  tasks:\n    - {}\n"
ENDINGS = {
    "Cache": ("- hosts: localhost\n  tasks: [unclosed\n", "cache.yml"),
    "Probe": (PLAY.format("nobody", "debug:"), "no host"),
    "Clock": (PLAY.format("localhost", "command: sleep 600"), "timed out after 5s"),
}
ENTRY = """
- group: ${{GROUP}}
  version: v1
  kind: {kind}
  playbook: fine.yml
  timeout: {timeout}
  finalizer: {{name: example.com/keep, playbook: {name}.yml}}
"""


@pytest.fixture(scope="module")
def sample(new_sample):
    sample = new_sample()
    (sample.root / "fine.yml").write_text(PLAY.format("localhost", "debug: {msg: chatter}"))
    for kind, (playbook, _) in ENDINGS.items():
        (sample.root / f"{kind.lower()}.yml").write_text(playbook)
    sample.declare(
        "".join(
            ENTRY.format(kind=kind, name=kind.lower(), timeout="5s" if kind == "Clock" else "1m")
            for kind in ENDINGS
        )
    )
    sample.start("--ansible-log-events=nothing")
    return sample


@pytest.mark.parametrize("kind", ENDINGS)
def test_a_finalizer_that_did_not_really_run_is_kept_with_the_cause(sample, subject, kind):
    one = subject(kind).create({})
    one.until(lambda obj: is_true(obj, "Successful"))
    one.delete()
    kept = one.until(lambda obj: ENDINGS[kind][1] in (says(obj, "Failure") or ""))
    assert kept["metadata"]["finalizers"] == ["example.com/keep"]
    assert "chatter" not in sample.operator.output
    one.patch(metadata={"finalizers": None})
