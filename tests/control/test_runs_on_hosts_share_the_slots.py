"""A run on hosts takes its turn there before a slot, and as many slots as its forks weigh."""

from contextlib import ExitStack

from statebook.control.slots import Capacity, Slots, Step
from statebook.kube.resources import Ref, Resource
from statebook.lifecycle.tracker import Reason


class Operator:
    def __init__(self, slots):
        self.called, self.running = [], {}
        self.slots = Slots(Capacity(slots, slots), lambda ref: self.called.append(ref.name), 600)

    def step(self, name, hosts, forks=1, namespace="x"):
        """The run's forks, or what it waits for."""
        ref = Ref(Resource("v1", "fleets"), namespace, name)
        with ExitStack() as stack:
            stack.enter_context(self.slots.during(ref, Step(True, 0, lambda: None)))
            if waiting := self.slots.await_hosts(ref, hosts):
                return waiting
            if not self.slots.claim(ref, Reason.TRANSITION):
                return "a slot"
            self.running[name] = stack.pop_all()
            return self.slots.widen(ref, len(hosts), forks)


def test_waiting_for_a_host_holds_no_slot_and_waiting_for_a_slot_keeps_the_turn():
    operator = Operator(2)
    assert operator.step("first", "a") == 1
    assert operator.step("second", "ab").endswith("host a, where it is the turn of fleets/first.")
    assert operator.step("other", "c") == 1
    assert operator.step("queued", "d") == "a slot"
    assert operator.step("late", "d", namespace="y").endswith("the turn of another object.")
    operator.running["first"].close()
    assert operator.called == ["second", "queued"]


def test_forks_are_cut_to_the_room_that_is_left():
    operator = Operator(8)
    assert operator.step("wide", [f"w{n}" for n in range(50)], forks=20) == 20
    assert operator.step("cut", [f"c{n}" for n in range(50)], forks=20) == 8
    assert operator.step("last", "abcdef", forks=20) == 4
    assert operator.step("none", "z") == "a slot"
