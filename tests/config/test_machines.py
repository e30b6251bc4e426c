import pytest
import yaml

from statebook.lifecycle.machine import DELETION_STATES, State

STATES = {
    "Idle": {"settled": True, "next": ["Draining"]},
    "Draining": {"next": ["idle", "Failed"], "deadline": "15m", "onError": "Failed"},
    "Failed": {"halted": True, "next": ["Draining", "Idle"]},
}


def keys(playbooks=("Idle", "Draining"), initial="Idle", **states):
    machine = {"initial": initial, "states": STATES | states}
    return yaml.dump({"machine": machine, "states": dict.fromkeys(playbooks, "a.yml")})


def test_a_declared_machine_is_a_table_with_the_deletion_states(folder):
    machine = folder.watch(keys(["Idle", "Draining", "DeletionRequested"])).rules.machine
    assert machine.initial == "Idle"
    assert set(machine.states.values()) == {
        State("Idle", ("Draining",), settled=True),
        State("Draining", ("Idle", "Failed"), ("Idle",), deadline=900, on_error="Failed"),
        State("Failed", ("Draining", "Idle"), halted=True),
        *DELETION_STATES,
    }


def test_a_declared_created_lends_its_playbook_to_nobody(folder):
    idle = {"settled": True, "next": ["Draining", "Created", "Updated"]}
    states = {"Idle": idle, "Created": {"settled": True}, "Updated": {"settled": True}}
    watch = folder.watch(keys(["Idle", "Draining", "Created"], **states))
    assert set(watch.playbooks) == {"Idle", "Draining", "Created"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (keys(Lost={"settled": True}), "state Lost cannot be reached from Idle"),
        (keys(initial="Idel"), 'unknown state "Idel" for Database; did you mean "Idle"?'),
        (keys(Idle={"settled": True, "next": "Drainng"}), 'did you mean "Draining"?'),
        (keys(Draining={"next": ["Idle"], "onError": "Faild"}), 'did you mean "Failed"?'),
        (keys(["Idle"]), "state Draining needs a playbook"),
        (keys(["Draining"]), "state Idle needs a playbook"),
        (keys(["Idle", "Draining", "Creating"]), 'unknown state "Creating"'),
        (keys(Draining={"next": ["Failed"], "deadline": 1}), "needs `onError`"),
        (keys(Draining={"next": ["Failed"], "onError": "Draining"}), "must be another state"),
        (keys(Draining={"onError": "Failed"}), "Draining leads nowhere"),
        (keys(Failed={"halted": True, "deadline": 1}), "cannot have a deadline"),
        (keys(Failed={"halted": True, "settled": True}), "both settled and halted"),
        (keys(Failed={"haltd": True}), 'did you mean "halted"?'),
        (keys(Failed={"halted": True, "next": ["Deleted"]}), "cannot lead to Deleted"),
        (keys(Failed={"halted": True, "next": [False]}), "put it in quotes"),
        (keys(["Failed", "Draining"], "Failed"), "cannot be halted"),
        (keys(Idle={"next": ["Draining"]}), "no Database could become Ready"),
        (keys(deleting={"settled": True}), "Deleting belongs to every machine"),
        (keys(idle={"settled": True}), "idle and Idle are the same state"),
        (keys(**{"Scaling up": {"settled": True}}), "cannot name a state"),
        (
            keys(
                ["Idle", "Draining", "Repair"],
                Failed={"halted": True, "next": ["Repair"]},
                Repair={"next": ["Idle"]},
            ),
            "the playbook of Repair can never run",
        ),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_mistake_in_a_machine_is_reported_once_with_its_fix(folder, text, message):
    [mistake] = folder.mistakes(text)
    assert message in mistake
