import asyncio

from statebook.control.queue import WorkQueue


async def drain(queue):
    keys = []
    while queue.depth(True) + queue.depth(False):
        keys.append((await queue.take()).key)
        queue.done(keys[-1])
    return "".join(keys)


async def test_a_key_waits_once_and_at_its_highest_priority():
    queue = WorkQueue()
    for key, urgent in [("a", False), ("b", False), ("a", False), ("b", True), ("b", False)]:
        queue.add(key, urgent)
    assert await drain(queue) == "ba"


async def test_routine_work_is_never_starved():
    queue = WorkQueue()
    for key in "abABCDEFG":
        queue.add(key, key.isupper())
    assert await drain(queue) == "ABCaDEFbG"


async def test_a_key_in_progress_is_held_back_and_handed_out_afterwards():
    queue = WorkQueue()
    queue.add("a")
    await queue.take()
    queue.add("a", True)
    queue.add("a")
    assert await drain(queue) == ""
    queue.done("a")
    assert (await queue.take()).urgent


async def test_each_turn_replaces_the_timer_of_the_one_before():
    queue = WorkQueue()
    for key in "ab":
        queue.add(key)
        await queue.take()
    queue.done("a", 0.001)
    queue.add("a")
    assert await drain(queue) == "a"
    queue.done("b", 0.002)
    assert (await asyncio.wait_for(queue.take(), 60)).key == "b"
    assert await drain(queue) == ""
