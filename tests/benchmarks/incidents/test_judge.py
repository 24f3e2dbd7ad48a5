"""The judge must be able to say no."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.incidents.history import Moment, Overload, State, Version
from benchmarks.incidents.judge import actions, ready_seconds_lost, verdict

OVERLOAD = Overload("any", "hot", seat=0, start=0, end=240)
OTHER = OVERLOAD._replace(node="cool", seat=None)
WEB = State("web", "Deployment", "web-1", "hot", ready=True, starving=False)
STARVING = WEB._replace(starving=True)
VACANT = WEB._replace(pod="", node="", ready=False)
MOVED = WEB._replace(pod="web-2", node="cool")
STRANGER = State("db", "StatefulSet", "db-0", "cool", ready=True, starving=False)
HUNGRY = STRANGER._replace(starving=True)
JOB, DAEMON = (State(kind, kind, kind, "hot", True, True) for kind in ("Job", "DaemonSet"))
HOG = WEB._replace(workload="hog", pod="hog-1")


def moments(story):
    return [Moment(time, dict(enumerate(states))) for time, states in story.items()]


STORIES = {
    "moved and served": ({0: [STARVING], 50: [VACANT], 70: [MOVED]}, "relieved", 70),
    "timed from the first starvation": ({0: [WEB], 20: [STARVING], 200: [MOVED]}, "relieved", 180),
    "too late": ({0: [STARVING], 181: [MOVED]}, "late", 181),
    "only after the watch": ({0: [STARVING], 241: [WEB]}, "unrelieved", None),
    "served but not Ready": ({0: [STARVING], 60: [WEB._replace(ready=False)]}, "unrelieved", None),
    "its replacement is Pending": ({0: [STARVING], 50: [VACANT]}, "unrelieved", None),
    "starves again": ({0: [STARVING], 60: [MOVED], 239: [MOVED._replace(starving=True)]}, "relapsed", 60),
    "a break after the relief": ({0: [STARVING], 60: [WEB], 200: [STARVING], 230: [WEB]}, "relieved", 60),
    "a lull before the deadline": ({0: [STARVING], 60: [WEB], 90: [STARVING], 200: [WEB]}, "late", 200),
    "the autoscaler restarts a neighbour that is well": (
        {0: [HOG, STARVING], 60: [HOG, WEB], 239: [HOG, VACANT._replace(displaced=True)]},
        "relieved",
        60,
    ),
    "the autoscaler leaves a victim Pending": (
        {0: [HOG, STARVING], 60: [HOG, VACANT._replace(displaced=True)]},
        "unrelieved",
        None,
    ),
    "the autoscaler packs the cause in again": (
        {0: [STARVING, STRANGER], 60: [WEB, STRANGER], 200: [MOVED._replace(displaced=True), HUNGRY]},
        "relapsed",
        60,
    ),
    "a lull does not count": ({0: [STARVING], 60: [WEB], 90: [STARVING], 120: [MOVED]}, "relieved", 120),
    "another starves in its place": ({0: [STARVING, STRANGER], 60: [MOVED, HUNGRY]}, "unrelieved", None),
    "another starves elsewhere": ({0: [STARVING, HUNGRY], 60: [WEB, HUNGRY]}, "relieved", 60),
    "a moved service never came back": ({0: [HOG, STARVING], 60: [VACANT, WEB]}, "unrelieved", None),
    "a Job may go on short": ({0: [JOB, STARVING], 60: [JOB, MOVED]}, "relieved", 60),
    "so may a daemon that is the cause": ({0: [DAEMON, STARVING], 60: [DAEMON, MOVED]}, "relieved", 60),
    "but no other daemon": ({0: [STARVING, DAEMON], 60: [MOVED, DAEMON]}, "unrelieved", None),
    "no service starved": ({0: [JOB, WEB]}, "no incident", None),
}


@pytest.mark.parametrize(("story", "result", "seconds"), STORIES.values(), ids=STORIES)
def test_verdicts(story, result, seconds):
    assert verdict(OVERLOAD, moments(story))[:2] == (result, seconds)


@pytest.mark.parametrize(("starving", "result"), [(False, "relieved"), (True, "unrelieved")])
def test_on_another_incidents_node_only_the_moved_pod_counts(starving, result):
    story = {0: [HOG, STARVING, HUNGRY], 60: [HOG, MOVED._replace(starving=starving), HUNGRY]}
    assert verdict(OVERLOAD, moments(story), [OTHER]).result == result


def test_a_cause_that_moves_to_another_incidents_node_shares_the_blame():
    story = {0: [STARVING, HUNGRY], 60: [MOVED, HUNGRY]}
    assert verdict(OVERLOAD, moments(story), [OTHER]).result == "unrelieved"


@pytest.mark.parametrize(("other_start", "result"), [(0, "unrelieved"), (100, "relieved")])
def test_a_moved_neighbour_counts_unless_another_overload_reaches_it_later(other_start, result):
    arrived = MOVED._replace(starving=other_start == 0)
    story = {0: [HOG, STARVING], 60: [HOG, arrived], 100: [HOG, MOVED._replace(starving=True)]}
    assert verdict(OVERLOAD, moments(story), [OTHER._replace(start=other_start)]).result == result


def test_a_service_that_a_move_starves_to_zero_is_named():
    story = {0: [STARVING._replace(ready=False), STRANGER], 60: [MOVED, HUNGRY._replace(ready=False)]}
    assert verdict(OVERLOAD, moments(story)).downed == {"db"}


POD = Version(0, "web-1", "web-1", "web", "old", "hot", ready=True, deleted=False, evicted=False, request=1)
SIBLING = POD._replace(uid="web-2")
DELETED = POD._replace(time=50, deleted=True)
EVICTED = DELETED._replace(evicted=True)
HISTORIES = {
    "an only replica": ([POD, EVICTED, EVICTED], [("evicted", True)]),
    "one of two": ([POD, SIBLING, EVICTED], [("evicted", False)]),
    "the last Ready one": ([POD, SIBLING._replace(ready=False), EVICTED], [("evicted", True)]),
    "both": ([POD, SIBLING, EVICTED, EVICTED._replace(uid="web-2")], [("evicted", False), ("evicted", True)]),
    "at 0 already": ([POD._replace(ready=False), EVICTED], [("evicted", False)]),
    "a surge": ([POD, SIBLING._replace(owner="new"), DELETED], [("rolled", False)]),
    "a released pod": ([POD._replace(released=True), SIBLING, EVICTED], [("surged", False)]),
    "a release that is undone": (
        [POD._replace(released=True), SIBLING, POD, DELETED._replace(uid="web-2")],
        [],
    ),
    "the autoscaler's eviction": ([POD, EVICTED._replace(displaced=True)], []),
    "a hasty surge": ([POD, SIBLING._replace(owner="new", ready=False), DELETED], [("rolled", True)]),
    "recreated": ([POD, DELETED], [("rolled", True)]),
    "scaled down": ([POD, SIBLING, DELETED], []),
    "a boost": ([POD, POD._replace(request=2)], [("resized", False)]),
    "a boost that restarts": ([POD, POD._replace(resize_restarts=1)], [("restarted by a resize", True)]),
}


@pytest.mark.parametrize(("versions", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_actions_and_whether_they_left_nothing_ready(versions, expected):
    assert [(each.how, each.to_zero) for each in actions(versions)] == expected


@pytest.mark.parametrize(
    ("ready", "story", "seconds"),
    [
        (True, {50: [VACANT], 55: [MOVED._replace(ready=False)], 70: [MOVED], 240: [MOVED]}, 20),
        (True, {50: [MOVED], 240: [MOVED]}, 0),
        (True, {50: [VACANT], 240: [VACANT]}, 190),
        (False, {50: [VACANT], 70: [MOVED]}, 0),
    ],
)
def test_ready_seconds_lost(ready, story, seconds):
    [action] = actions([POD._replace(ready=ready), EVICTED])
    assert ready_seconds_lost(action, moments({0: [WEB]} | story)) == seconds


def test_the_judge_imports_nothing_of_the_product():
    code = "import sys, benchmarks.incidents.judge; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[3], text=True)
    packages = {name.partition(".")[0] for name in loaded.split()}
    assert packages & {"benchmarks", "extender"} == {"benchmarks"}


def test_suffering_is_timed_across_a_move_and_a_relapse():
    story = {0: [WEB], 20: [STARVING], 50: [VACANT], 70: [MOVED], 230: [STARVING], 240: [STARVING]}
    assert verdict(OVERLOAD, moments(story)).seconds_suffered == 60
