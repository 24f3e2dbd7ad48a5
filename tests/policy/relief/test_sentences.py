"""What a person reads about each obstacle, from real plans and from stored incidents."""

import re

import pytest

from extender.policy.relief.blockers import LONGEST_DETAIL, Blocker, Obstacle, Reason, moment
from extender.policy.relief.ledger import BackOff, Ledger, State
from extender.policy.relief.no_destination import Refusal, no_destination
from extender.policy.relief.planner import Plan
from extender.present.answers import hindrance
from extender.present.obstacles import obstacle_in_words, remedy_in_words
from extender.present.steps import why_left_alone
from tests.support.advice import (
    HOG,
    SCENES,
    beside_a_job,
    change,
    do,
    earlier_move,
    explained,
    hog,
    key,
    known,
    obstacle_in,
    recorded,
    world_after,
)
from tests.support.packed import packed
from tests.support.thread_pools import Fleet
from tests.support.values import NOW

SENTENCES = {
    "paused": "Moves were held back, as all actions are paused.",
    "disabled": "Moves were held back, as the config sets eviction.enabled to false.",
    "mode": "Moves were held back, as the node is in mode steer.",
    "mistyped-scope": (
        "Moves were held back, as a mistake in the config may hide a protection: "
        "eviction.scope.excludeNamespaces has 'a,b', which no namespace can be."
    ),
    "ledger-unreadable": "Moves were held back, as the ledger cannot be used: too new.",
    "no-pod-loads": "Moves were held back, as the node's report lists none of its pods.",
    "not-hard": "Moves were held back, as the node's share pool is Soft, and not yet Hard.",
    "recovering": (
        "Moves were held back, as the node's load falls to 10.0 once the pods that are leaving have gone."
    ),
    "start-up-burst": "Moves were held back, as without 1 starting pod, the node's load would be 10.1.",
    "circuit-breaker": (
        "Moves were held back, as too many nodes are hot: 3 of 5 nodes are Soft or Hard in the cluster,"
        " and moves stop above 50%."
    ),
    "cluster-budget": (
        "Moves were held back, as the cluster has used its 1 move for these 10 minutes, and the next is "
        "possible at 08:10:00 UTC on 2027-01-15."
    ),
    "ledger-full": "Moves were held back, as the ledger is full, with 350 recent actions.",
    "within-request": "default/modest was not moved, as it takes 1.00 CPUs, within its request of 2.",
    "minor-load": "default/tiny was not moved, as it takes only 2.0% of what the node's pool uses.",
    "harmless": (
        "default/filler was not moved, as it requests no CPU, and takes only what the other pods leave."
    ),
    "would-not-help": "default/hog was not moved, as moving it would not help.",
    "terminating": "default/hog needed no move, as it is terminating already.",
    "mirror-pod": "default/hog could not be moved, as it is a static pod.",
    "daemonset": (
        "default/daemon-of-hot could not be moved, as its DaemonSet daemon-of-hot would put it back on this"
        " node."
    ),
    "bare-pod": "default/hog could not be moved, as it has no controller, so nothing would replace it.",
    "system-critical": "default/hog could not be moved, as it is system-critical.",
    "skipped-pool": "default/hog could not be moved, as it runs in the pool dedicated, which is not judged.",
    "scheduler-down": (
        "default/hog could not be moved, as its scheduler pressure-extender seems to be down: it has no "
        "leader."
    ),
    "replacement-missing": (
        "default/hog could not be moved, as its sibling old was evicted, and its replacement is refused."
    ),
    "unknown-constraint": (
        "default/hog could not be moved, as we cannot tell where it could run, given its resourceClaims."
    ),
    "pinned": (
        "default/hog could not be moved, as its template sets nodeName, so the replacement would come back."
    ),
    "insatiable": (
        "default/hog could not be moved, as an earlier replica filled the node that it was moved to."
    ),
    "scale-up-halted": (
        "default/large could not be moved, as it needs a kind of node that no autoscaler added "
        "for default/large."
    ),
    "scale-up-pending": (
        "default/medium could not be moved, as it needs a new node, and the autoscaler has yet to serve 1 "
        "other pod."
    ),
    "no-destination": (
        "default/hog could not be moved, as no other node can take its demand of 5.0 CPUs: 1 is cordoned "
        "and 1 has too little spare CPU."
    ),
    "opted-out": (
        "default/hog could not be moved, as it has opted out with the annotation "
        'cpu.pressure-extender/evict: "false".'
    ),
    "namespace-scope": (
        "default/hog could not be moved, as its namespace default is not in eviction.scope.namespaces."
    ),
    "label-scope": (
        "default/hog could not be moved, as it lacks the label tier=web, which eviction.scope.labels asks "
        "for."
    ),
    "priority-scope": (
        "default/hog could not be moved, as its priority of 7 is above the 0 of eviction.scope.maxPriority."
    ),
    "ecosystem-opt-out": (
        "default/hog could not be moved, as its annotation karpenter.sh/do-not-disrupt forbids disrupting it."
    ),
    "local-volume": "default/hog could not be moved, as its volume disk is local to this node.",
    "host-path": (
        "default/hog could not be moved, as its hostPath volume may hold data that only this node has."
    ),
    "empty-dir": (
        "default/hog could not be moved, as its emptyDir or ephemeral volume would be lost, and "
        "eviction.protect.emptyDir is on."
    ),
    "job": "default/hog could not be moved, as its Job hog would lose its work.",
    "gang": (
        "default/hog could not be moved, as it is in a group of pods that would fail together (its spec "
        "names a scheduling group)."
    ),
    "depended-on": (
        "default/hog could not be moved, as its label spark-role=driver shows that other pods depend on it."
    ),
    "unknown-controller": (
        "default/hog could not be moved, as its controller, the PodSet.example.com hog, may not replace it."
    ),
    "other-scheduler": (
        "default/hog could not be moved, as its scheduler default-scheduler is not in "
        "eviction.schedulerNames, and could send it back."
    ),
    "not-steered": (
        "default/hog could not be moved, as its replacement could come back while placement.shadow is on."
    ),
    "not-replaceable": (
        "default/hog could not be moved, as the ResourceQuota q has no room for a new pod, with 2 of 2 pods"
        " used."
    ),
    "backed-off": (
        "default/hog could not be moved, as its workload is left alone until 08:10:00 UTC on 2027-01-15, "
        "after 1 failed move."
    ),
    "scaling-up": (
        "default/hog could not be moved, as its workload is scaling up, and has 2 of its 3 replicas."
    ),
    "rolling-out": "default/hog could not be moved, as its workload default/Deployment/hog is rolling out.",
    "short-of-replicas": "default/hog could not be moved, as its workload has 1 of its 2 replicas Ready.",
    "only-replica": "default/hog could not be moved, as it is the only replica of default/Deployment/hog.",
    "disruption-budget": (
        "default/hog could not be moved, as its PodDisruptionBudget b0 allows no disruption."
    ),
    "refused": (
        "default/hog could not be moved, as the API server refused to evict it (a webhook denied it)."
    ),
    "namespace-budget": (
        "default/hog could not be moved, as the namespace default has used its 1 move for these 10 minutes,"
        " and the next is possible at 08:10:00 UTC on 2027-01-15."
    ),
    "workload-budget": (
        "default/hog could not be moved, as its workload default/Deployment/hog has used its 1 move for "
        "these 10 minutes, and the next is possible at 08:10:00 UTC on 2027-01-15."
    ),
    "min-pod-age": (
        "default/hog could not be moved, as it became Ready only at 07:59:00 UTC on 2027-01-15, and a pod "
        "must have been Ready for 2 minutes."
    ),
    "stale-report": (
        "Moves were held back, as the node last reported at 07:59:00 UTC on 2027-01-15, and a report is "
        "trusted for only 30 seconds."
    ),
    "awaiting-outcome": (
        "default/hog could not be moved, as its sibling old was moved at 08:00:00 UTC on 2027-01-15, and "
        "the result is not yet known."
    ),
    "already-evicted": "default/hog needed no further move, as its move is already under way.",
    "cool-down": (
        "Moves were held back, as the node cools down until 08:00:30 UTC on 2027-01-15, after the move of "
        "default/hog."
    ),
    "awaiting-samples": "Moves were held back, as the node has not been measured since default/hog left.",
    "cannot-surge": "default/hog could not be surged, as its Deployment's strategy stops the old pod first.",
    "cannot-shield": "default/api could not be given a shield, as its workload may have at most 0 shields.",
    "cannot-boost": (
        "default/web-0 could not be boosted, as the cluster does not resize pods in place, which "
        "Kubernetes does from 1.33."
    ),
}


def after(*steps):
    return lambda: world_after(*steps)


def beside_a_filler():
    fleet = Fleet({"hot": 2, "idle": 16})
    fleet.add("service", "hot", 0.3, cpu=0.5)
    fleet.add("filler", "hot", 8, 8, cpu=0)
    return fleet.run(60)


def after_filling_a_node():
    fleet = Fleet({"first": 1, "hot": 1})
    fleet.add("service", "first", 0.4)
    fleet.add("hog", "first", 2, cpu=0.25)
    return fleet.run(900)


def overloaded(**options):
    fleet = packed(**options)
    fleet.set_need("api", 6.5)
    return fleet


def with_no_autoscaler():
    fleet = overloaded()
    fleet.world.autoscaler = False
    return fleet.run(1320)


def with_no_shield_allowed():
    return overloaded(budgets={"workload": 0}).run(60)


# For the reasons that have no scene of advice.
OTHER_SCENES = {
    "within-request": after(do("add_pod", "modest", "hot", 1, cpu=2)),
    "minor-load": after(do("add_pod", "tiny", "hot", 0.2)),
    "harmless": beside_a_filler,
    "would-not-help": after(hog(load=1, cpu=0.9)),
    "terminating": after(change(terminating=True)),
    "mirror-pod": after(change(annotations={"kubernetes.io/config.mirror": "x"})),
    "daemonset": after(),
    "system-critical": after(hog(priority=2_000_000_000)),
    "insatiable": after_filling_a_node,
    "scale-up-halted": with_no_autoscaler,
    "scale-up-pending": lambda: overloaded(budgets={"cluster": 2}).run(70),
    "already-evicted": after(recorded(State.TAKEN)),
    "cannot-shield": with_no_shield_allowed,
    "cannot-boost": lambda: beside_a_job(eviction={"actions": ["boost"]}),
}


def an_obstacle(reason):
    if reason not in OTHER_SCENES:
        return obstacle_in(next(scene for scene in SCENES if scene.reason == reason))
    return next(
        Obstacle.of(blocker, candidate.pod.full_name)
        for candidate in explained(OTHER_SCENES[reason]()).candidates
        for blocker in (*candidate.blockers, *candidate.in_place_blockers)
        if blocker.reason == reason
    )


@pytest.mark.parametrize("reason", Reason)
def test_each_reason_reads_as_one_sentence(reason):
    assert obstacle_in_words(an_obstacle(reason)) == SENTENCES[reason]


@pytest.mark.parametrize("scene", SCENES, ids=lambda scene: scene.reason)
def test_the_event_of_a_node_has_no_name_or_figure_from_the_cluster(scene):
    event = why_left_alone(explained(world_after(*scene.steps)), with_names=False)
    assert not re.search(r"\b(default|hog|disk|gpu|tier|backup|cool(?!-))\b|[1-9]", event)


@pytest.mark.parametrize(
    "reason", ["cool-down", "backed-off", "min-pod-age", "namespace-budget", "scheduler-down", "stale-report"]
)
def test_a_sentence_does_not_change_as_time_passes(reason):
    scene = next(scene for scene in SCENES if scene.reason == reason and "UTC" in obstacle_in(scene).detail)
    world = world_after(*scene.steps)
    assert Plan(world.snapshot, world.now + 7).examine("hot").main_obstacle == obstacle_in(scene)


def test_a_budget_that_was_lowered_frees_up_when_enough_moves_have_left_its_window():
    world, moves = world_after(), []
    for ago in (500, 300, 100):
        world.set(ledger=Ledger())
        earlier_move(ago=ago, uid=f"old-{ago}")(world)
        moves += world.ledger.moves
    world.set(ledger=Ledger().record(moves))
    key("eviction.budgets.workload", 2)(world)
    assert world.blockers("hog")["workload-budget"].endswith(moment(NOW + 300))
    world.wait(299)
    assert not world.pods_to_move()
    world.wait(1)
    assert world.pods_to_move() == ["hog"]


def test_a_time_beyond_the_calendar_does_not_stop_the_planner():
    world = world_after(known(ledger=Ledger(back_offs={HOG: BackOff(1, 1e300)})))
    assert "9999-01-01" in world.blockers("hog")["backed-off"]


def test_of_many_refusals_the_commonest_and_the_last_are_named():
    counts = {"not Ready": 1, "cordoned": 5, "unmanaged": 2, "under CPU pressure": 1200, "short of pods": 1}
    assert no_destination(2, [Refusal(*pair) for pair in counts.items()], "").detail.partition(": ")[2] == (
        "5 are cordoned, 1,200 are under CPU pressure, "
        "1 is at the limit of pods and 3 are ruled out otherwise"
    )


def test_a_long_detail_is_still_a_sentence_once_an_incident_has_stored_it():
    obstacle = Obstacle.of(Blocker(Reason.REFUSED, "the API server refused" + " again" * 50), "shop/web")
    assert len(obstacle.detail) <= LONGEST_DETAIL
    assert re.fullmatch(r".*, as the API server refused( again)+\.\.\.", obstacle_in_words(obstacle))


@pytest.mark.parametrize(
    ("reason", "detail", "why"),
    [
        ("cool-down", "20s left", "a pod was just moved from the node (20s left)"),
        ("only-replica", "", "no other replica could stand in for it"),
        ("refused", "blocked: No.", "the API server refused (blocked: No.)"),
        ("from-the-future", "", "the rule from-the-future stood in the way"),
    ],
)
def test_an_obstacle_that_another_release_stored_still_reads(reason, detail, why):
    obstacle = Obstacle("shop/web", reason, detail, "wait")
    assert obstacle_in_words(obstacle) == f"shop/web could not be moved, as {why}."
    assert remedy_in_words(obstacle) == "Wait."


def test_an_answer_has_the_names_only_if_it_is_asked_for_in_full():
    obstacle = an_obstacle("disruption-budget")
    assert "b0" in hindrance(obstacle, obstacle.pod, in_full=True)
    assert "b0" not in hindrance(obstacle, obstacle.pod)


def test_a_pod_that_is_being_moved_is_not_said_to_be_refused():
    assert hindrance(an_obstacle("already-evicted"), "shop/web") == (
        "We need do no more for shop/web, as its move is already under way (already-evicted)"
    )
