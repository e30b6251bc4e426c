"""`statebook graph`"""

import re

from tests.authoring.files import REPOSITORY

BUNDLED = ("--watches-file", REPOSITORY / "watches.yaml")


def test_only_states_that_the_playbooks_allow_are_drawn(statebook, site):
    moves = re.findall(r"(\w+) (-\.?->)(?:\|.*\|)? s_(\w+)", statebook("graph").out)
    assert {(source.removeprefix("s_"), arrow, target) for source, arrow, target in moves} == {
        ("new", "-->", "Initial"),
        ("Initial", "-->", "Created"),
        ("Created", "-->", "Updated"),
        ("Created", "-.->", "Initial"),
        ("Updated", "-.->", "Created"),
        ("Updated", "-.->", "Initial"),
        ("any_state", "-->", "DeletionRequested"),
        ("DeletionRequested", "-->", "Deleted"),
    }


def test_a_declared_machine_shows_its_deadlines_and_halts(statebook):
    dot = statebook("graph", "stackablescaler", "--format", "dot", *BUNDLED).out
    assert 's_Scaling -> s_Failed [label="on error or after 30m"];' in dot
    assert 's_Failed [label="Failed", shape=octagon];' in dot


def test_import_is_drawn_for_a_kind_that_has_it(statebook):
    mermaid = statebook("graph", "Database", *BUNDLED).out
    assert 's_Initial -->|"external id"| s_ImportRequested' in mermaid
    assert "s_ImportRequested --> s_Imported" in mermaid


def test_among_several_kinds_one_must_be_named(statebook):
    assert "name the kind to draw: Database, " in statebook("graph", *BUNDLED).err
    assert 'did you mean "Database"?' in statebook("graph", "databases", *BUNDLED).err
