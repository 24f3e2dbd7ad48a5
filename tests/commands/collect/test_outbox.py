import threading
import time

from extender.commands.collect.outbox import Letter, Outbox
from extender.errors import ApiError
from extender.sandbox.children import wait_for
from tests.support.samples import Sampler, pool_sample


def letter(node, load=1, age=0):
    return Letter(
        node, "uid", Sampler(ring_size=1).observe(pool_sample(load)), "first", time.monotonic() - age
    )


def deliver(write, *letters):
    outbox = Outbox(write)
    for each in letters:
        outbox.post(each)
    outbox.start()
    wait_for("an empty outbox", lambda: len(outbox) == 0, interval=0.01)


def test_only_a_nodes_newest_letter_is_written_and_none_that_waited_too_long():
    written = []
    deliver(written.append, letter("a", 50), letter("a", 2), letter("b", age=31))
    assert [(each.node, each.status.pressure) for each in written] == [("a", 0.2)]


def test_a_hot_node_goes_ahead_of_the_backlog():
    hot_written, overtaken = threading.Event(), []

    def write(each):
        if each.node == "hot":
            hot_written.set()
        overtaken.append(hot_written.wait(20))

    deliver(write, *(letter(f"calm-{index}") for index in range(4)), letter("hot", 50))
    assert overtaken == [True] * 5


def test_a_busy_server_is_asked_again_and_a_refused_node_stops_no_other():
    failures, attempts = {"busy": [429], "refused": [422, 422]}, []

    def write(each):
        attempts.append(each.node)
        if failures.get(each.node):
            raise ApiError("no", failures[each.node].pop())

    deliver(write, letter("refused"), letter("busy"), letter("fine"))
    assert sorted(attempts) == ["busy", "busy", "fine", "refused"]
