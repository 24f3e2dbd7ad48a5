import socket
import time
from types import SimpleNamespace

from extender.adapters.kube import _transport
from extender.adapters.kube.leadership import Leadership
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.reports import REPORTS
from extender.adapters.kube.volumes import DRIVERS
from extender.adapters.kube.watch import Watch
from extender.errors import ApiError
from extender.sandbox.children import wait_for


def test_a_watch_sees_what_was_there_what_comes_and_what_goes(cluster):
    cluster.add_pod("before")
    changes = []
    watch = Watch(cluster.client, PODS, lambda old, new: changes.append((old and old.name, new and new.name)))
    cluster.exits.callback(watch.start().stop)
    assert watch.synced.wait(30)
    cluster.add_pod("after")
    cluster.client.delete(PODS.path("before", "default"))
    wait_for("the deletion", lambda: ("before", None) in changes)
    assert changes[:2] == [(None, "before"), (None, "after")]
    assert list(watch.items) == ["default/after"]
    assert watch.current()


def test_a_narrowed_kind_stays_optional():
    assert DRIVERS.narrowed(len).is_withheld(ApiError("forbidden", 403))


def test_a_report_is_as_old_as_the_last_write_of_its_status(cluster):
    cluster.report("a", clock_skew=-300)
    first = REPORTS.get(cluster.client, "a")
    assert abs(first.written_at - time.time()) < 60
    time.sleep(1.1)
    cluster.client.patch(REPORTS.path("a"), {"metadata": {"labels": {"team": "x"}}})
    assert REPORTS.get(cluster.client, "a").written_at == first.written_at
    cluster.report("a", clock_skew=-300)
    assert REPORTS.get(cluster.client, "a").written_at > first.written_at


def test_the_lead_passes_on_when_the_leader_stops(cluster):
    first = Leadership(cluster.client, "test").start()
    wait_for("a leader", first.held)
    second = Leadership(cluster.client, "test").start()
    cluster.exits.callback(second.stop)
    time.sleep(1)
    assert not second.held()
    first.stop()
    assert not first.held()
    wait_for("the next leader", second.held)


def test_events_that_were_read_ahead_follow_each_other_with_one_rest(monkeypatch):
    clock = SimpleNamespace(now=0.0, rests=[])
    monkeypatch.setattr(
        _transport, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=clock.rests.append)
    )

    def chunks():
        clock.now += 1  # the wait for the first
        yield from [b"event"] * 8

    ours, theirs = socket.socketpair()
    with ours, theirs:
        for _ in _transport.in_batches(chunks(), ours):
            clock.now += 0.01
        assert len(clock.rests) == 1
        theirs.send(b"more")
        assert (len(list(_transport.in_batches(chunks(), ours))), len(clock.rests)) == (8, 1)
