"""The analysis on modelled clusters, whose truth is known."""

import numpy as np
import pytest
from msgspec.structs import replace

from extender.commands.assess.analysis import Question, Sources, analyse
from extender.commands.assess.sample import ModelHistory, sample_model
from extender.commands.assess.view import replay_lines
from extender.policy.assess.admission import AdmissionRules
from extender.policy.assess.advice import Adviser, Template
from extender.policy.assess.bursts import uncounted
from extender.policy.assess.comparison import compare
from extender.policy.assess.episodes import find_episodes, room_during
from extender.policy.assess.gaps import coverage_of
from extender.policy.assess.owners import guessed_owner, recorded_owner, workload_key
from extender.policy.assess.recommendations import Recommendation, by_container
from extender.policy.assess.series import Grid, NodeFacts, NodeHistories, NodeHistory, Resources
from extender.policy.assess.verdict import verdict_on
from extender.policy.model.node import Taint
from extender.policy.words import duration
from extender.present.changes import details_of
from tests.support.assessing import END, HOG, WEB, during, findings_of, model_of, pod
from tests.support.values import a_config

WEEK = 7 * 1440
SEARCH = "shop/Deployment/search"


def assess(*pods, minutes=180, **config):
    return findings_of(model_of(pods, minutes), **config).assessment


def workloads_of(*lists):
    return [[each.workload for each in found] for found in lists]


def fleet_of(step, **nodes):
    """Each node is its use and its waiting."""
    grid = Grid(0, step, len(next(iter(nodes.values()))[0]), max(step, 120))
    found = {name: NodeHistory.blank(name, 4, grid) for name in nodes}
    for name, (busy, waiting) in nodes.items():
        found[name].busy[:], found[name].waiting[:], found[name].listed[:] = busy, waiting, True
    return NodeHistories(grid, found)


@pytest.mark.parametrize("first", range(5000, 5005))
def test_ten_minutes_in_a_week_are_found_wherever_they_fall(first):
    model = model_of([pod(HOG, "a", 1, during(first, first + 10, 6, 0.3, WEEK), WEEK)], WEEK)
    (episode,) = findings_of(model).assessment.episodes
    edges = [(each.timestamp() - model.start) / 60 for each in (episode.start, episode.end)]
    assert edges == pytest.approx([first, first + 10], abs=1)


@pytest.mark.parametrize(
    ("busy", "waiting", "episodes"),
    [
        (0.07, 1.0, 0),
        (0.55, 0.5, 0),
        (0.85, 0.1, 0),
        (0.98, 0.03, 0),
        (0.85, np.nan, 0),
        (0.97, np.nan, 1),
        (0.97, 0.3, 1),
    ],
)
def test_contention_takes_full_cpus_and_waiting(busy, waiting, episodes):
    assert len(find_episodes(fleet_of(60, a=(np.full(60, busy), waiting)))) == episodes


@pytest.mark.parametrize(("every", "kind"), [(360, "not-needed"), (10, "short-bursts")])
def test_spikes_are_no_episode_and_only_frequent_ones_matter(every, kind):
    wants = np.where(np.arange(1440) % every < 4, 6, 0.5)
    found = findings_of(model_of([pod(WEB, "a", 1, wants, 1440)], 1440), split=END - 43200).assessment
    assert (found.episodes, found.verdict.kind) == ([], kind)
    assert ("short bursts" in found.comparison.summary) == (kind == "short-bursts")


def test_long_waiting_on_a_node_that_is_not_full_is_stated():
    (note,) = uncounted(fleet_of(300, a=(np.full(288, 0.4), 0.9), b=(np.full(288, 0.4), 0.1)), [])
    assert "1 node that did not look full: a." in note


@pytest.mark.parametrize(("others", "kind"), [(11, "too-little-data"), (40, "not-needed")])
def test_the_verdict_names_a_node_that_was_hardly_seen(others, kind):
    calm = {f"n{number}": (np.full(288, 0.3), 0) for number in range(others)}
    coverage = coverage_of(fleet_of(300, dark=(during(0, 12, 0.3, minutes=288), 0), **calm))
    verdict = verdict_on([], [], coverage, None)
    assert (verdict.kind, "could be seen of dark" in verdict.summary) == (kind, True)


@pytest.mark.parametrize(
    ("idle", "room"),
    [
        (NodeFacts(taints=[Taint("pool", "NoSchedule"), Taint("spot", "PreferNoSchedule")]), 1),
        (NodeFacts(taints=[Taint("node-role.kubernetes.io/control-plane", "NoSchedule")]), 0),
        (NodeFacts(cordoned=True), 0),
        (NodeFacts(ready=False), 0),
    ],
)
def test_only_a_node_that_would_take_the_pods_is_room(idle, room):
    fleet = fleet_of(60, hot=(np.full(60, 1.0), 0.9), idle=(np.full(60, 0.1), 0))
    (episode,) = find_episodes(fleet)
    facts = {"hot": NodeFacts(taints=[Taint("pool", "NoSchedule")]), "idle": idle}
    assert room_during(episode, fleet, facts).nodes == room


def test_a_hog_that_an_honest_pod_squeezes_is_still_the_cause():
    honest, logs = pod(WEB, "a", 2, during(60, 90, 1.9)), pod("ops/DaemonSet/logs", "a", 0.1, 0.2)
    assert [each.workload for each in assess(pod(SEARCH, "a", 0.1, 3.0), honest, logs).causes] == [SEARCH]


def test_a_filler_that_harms_nobody_is_given_no_request():
    found = assess(pod(SEARCH, "a", 0, during(60, 90, 8.0)), pod(WEB, "a", 2, 1.5), pod(WEB, "b", 2, 1.5))
    assert (found.changes, "no other workload was seen to suffer" in found.verdict.summary) == ([], True)


def test_the_requests_of_a_pods_containers_fit_a_node_together():
    (examined,) = findings_of(model_of([pod(WEB, "a", 0.1, during(60, 90, 8.0, 1.0))])).examined.values()
    (part,) = examined.roles
    part.pod.containers.append(replace(part.pod.containers[0], name="worker"))
    halves = {each.name: part.usage / 2 for each in part.pod.containers}
    whole = Recommendation(WEB, "", "requests", 3.2, Resources(), "")
    needs = by_container(whole, part._replace(by_container=halves))
    assert [each.cpus for each in needs] == pytest.approx([1.6, 1.6])


@pytest.mark.parametrize("busy", [np.full(288, np.nan), during(0, 100, np.nan, 0.3, 288)])
def test_a_node_that_was_not_seen_keeps_the_verdict_open(busy):
    coverage = coverage_of(fleet_of(300, a=(np.full(288, 0.3), 0), b=(busy, 0)))
    assert verdict_on([], [], coverage, None).kind == "too-little-data"


def test_a_node_that_was_removed_is_no_gap():
    fleet = fleet_of(300, a=(np.full(288, 0.3), 0), b=(during(0, 100, 0.3, minutes=288), 0))
    fleet.nodes["b"].listed[100:] = False
    assert (coverage_of(fleet).share, coverage_of(fleet).gaps) == (1, [])


def test_a_full_cluster_needs_nodes_and_the_breaker_blocks_moves():
    found = assess(*(pod(WEB, node, 0.5, during(60, 90, 6, 1)) for node in "abc"))
    assert found.verdict.kind == "short-of-capacity"
    assert {(len(each.replay.moves), each.replay.blockers[0].reason) for each in found.episodes} == {
        (0, "circuit-breaker")
    }


def surge():
    return [pod(SEARCH, "a", 0.5, during(60, 90, 3.0, 1)), pod(WEB, "a", 1, 1.8), pod(SEARCH, "b", 0.5, 0.2)]


def test_the_replay_moves_the_cause_unless_the_config_protects_it():
    (moved,) = assess(*surge()).episodes
    assert [(each.workload, each.to) for each in moved.replay.moves] == [(SEARCH, "b")]
    (kept,) = assess(*surge(), eviction={"scope": {"excludeNamespaces": ["shop"]}}).episodes
    assert (kept.replay.moves, kept.replay.blockers[0].reason) == ([], "namespace-scope")


@pytest.mark.parametrize(
    "config",
    [
        {"load": {"reclaim": {"maxPriority": 100}}},
        {"load": {"reclaim": {"qosClasses": ["Burstable"]}}},
        {"placement": {"labels": {"steer": "yes"}}},
        {"placement": {"schedulerNames": ["ours"]}},
        {"eviction": {"schedulerNames": ["ours"]}},
        {"eviction": {"scope": {"labels": {"evict": "yes"}}}},
        {"eviction": {"scope": {"maxPriority": -1}}},
    ],
    ids=str,
)
def test_the_replay_blocks_no_pod_for_what_history_does_not_record(config):
    (episode,) = assess(*surge(), **config).episodes
    assert ([each.workload for each in episode.replay.moves], episode.replay.blockers) == ([SEARCH], [])


def test_the_replay_counts_the_requests_of_pods_that_it_did_not_read():
    pods = *surge(), pod("x/Deployment/idle", "b", 3.4, 0.1)
    (with_a_new_node,) = assess(*pods).episodes
    assert [(move.workload, move.to, move.scale_up) for move in with_a_new_node.replay.moves] == [
        (WEB, None, True)
    ]
    assert "to a node that an autoscaler adds" in replay_lines(with_a_new_node.replay)[1]
    (episode,) = assess(*pods, eviction={"scaleUp": False}).episodes
    assert episode.replay.moves == []
    assert any("too little unrequested cpu" in each.detail for each in episode.replay.blockers)


def test_the_replay_surges_an_only_replica_and_boosts_a_service_that_a_job_starves():
    (lone,) = assess(*surge()[:2], pod(WEB, "b", 1, 0.2)).episodes
    assert [(each.workload, each.action, each.to) for each in lone.replay.moves] == [(SEARCH, "surge", "b")]
    pods = pod(HOG, "a", 0.5, during(60, 90, 4.0)), pod(WEB, "a", 0.1, 1.0), pod(WEB, "b", 0.1, 1.0)
    (starved,) = assess(*pods).episodes
    assert [(each.workload, each.to > 2 * each.request) for each in starved.replay.boosts] == [(WEB, True)]
    assert starved.most_room_cpus == pytest.approx(2.92, abs=0.01)
    assert starved.needed_cpus > 3.2


def test_after_a_split_the_headline_blames_only_what_went_on():
    before = pod(HOG, "a", 0.5, during(30, 110, 6.0)), pod(WEB, "a", 1, 0.5)
    across = pod(SEARCH, "b", 0.5, during(105, 125, 6.0, 0.1)), pod(WEB, "b", 1, 0.5)
    found = assess(*before, *across, split=END - 3600)
    sides = found.comparison.before, found.comparison.after
    assert [each.episodes for each in sides] == [2, 0]
    assert [each.contended_seconds_per_day / 60 for each in sides] == pytest.approx(
        [95 * 12, 5 * 24], rel=0.05
    )
    assert found.verdict.summary.startswith(found.comparison.summary)
    assert found.verdict.summary.endswith(f"for 5 minutes, most of all because of {SEARCH}.")
    assert workloads_of(found.causes, found.changes, found.no_changes) == [[SEARCH], [], [SEARCH]]
    assert found.former_causes == [HOG]


def test_one_hot_replica_does_not_raise_the_request_of_all():
    spikes = np.where(np.arange(WEEK) % 1440 < 30, 3.5, 0.3)
    calm = (pod(SEARCH, f"calm-{index}", 0.5, 0.3, WEEK) for index in range(5))
    found = assess(pod(SEARCH, "a", 0.5, spikes, WEEK), pod(WEB, "a", 1.5, 1.4, WEEK), *calm, minutes=WEEK)
    assert workloads_of(found.causes, found.changes, found.no_changes) == [[SEARCH], [], [SEARCH]]
    assert "while the others needed about 0.3 CPUs" in found.no_changes[0].reason


def test_the_samples_figures_agree_with_each_other():
    found = findings_of(sample_model(END)).assessment
    assert all(episode.most_room_cpus < episode.needed_cpus + 0.1 for episode in found.episodes)
    assert "mostly too few for the cause" in found.verdict.summary
    report = found.changes[0]
    needs = [episode.needed_cpus for episode in found.episodes if episode.causes[0] == report.workload]
    assert min(needs) - 0.01 <= report.measured <= max(needs) + 0.01
    assert "stops at 80% of a node" in report.warnings[0]


def test_a_calm_verdict_says_that_short_overloads_cannot_be_seen():
    found = assess(pod(WEB, "a", 1, during(600, 601, 9, 0.5, 1440), 1440), minutes=1440)
    assert found.verdict.kind == "not-needed"
    assert "One of under 10 minutes may not show here" in found.verdict.summary


def test_a_team_is_told_its_own_minutes_first():
    theirs = pod(HOG, "a", 0.5, during(30, 110, 6.0)), pod("data/Deployment/etl", "a", 0.1, 0.9)
    ours = pod(SEARCH, "b", 0.5, during(120, 140, 6.0, 0.1)), pod("data/Deployment/etl", "b", 0.1, 0.9)
    model = model_of([*theirs, *ours])
    question = Question(model.start, model.end, None, a_config(), ["shop"])
    found = analyse(question, Sources("a model", ModelHistory(model), None, []), lambda _: None).assessment
    assert found.verdict.summary.startswith(
        "Workloads of shop were a cause in 1 episode (20 minutes), and suffered in no episode. In the whole"
    )


def test_a_hot_node_that_went_dark_is_not_cured():
    busy = during(100, 124, 1.0, 0.3, 576)
    busy[400:424] = np.nan
    fleet = fleet_of(300, hot=(busy, busy - 0.3), calm=(np.full(576, 0.3), 0))
    assert compare(fleet, find_episodes(fleet), 86400).outcome == "unknown"
    fleet.nodes["hot"].busy[401:424] = 0.3
    assert compare(fleet, find_episodes(fleet), 86400).outcome == "better"


@pytest.mark.parametrize(("steps", "says"), [(2, "1 short gap"), (11, "too early to say")])
def test_any_gap_qualifies_the_verdict(steps, says):
    fleet = fleet_of(300, a=(np.full(288, 0.3), 0), b=(during(50, 50 + steps, np.nan, 0.3, 288), 0))
    assert says in verdict_on([], [], coverage_of(fleet), None).summary


def test_two_dark_hours_in_a_week_are_in_the_verdict():
    calm, dark = np.full(2016, 0.3), during(500, 524, np.nan, 0.3, 2016)
    one = verdict_on([], [], coverage_of(fleet_of(300, a=(calm, 0), b=(dark, 0))), None)
    assert (one.kind, "could be seen of b" in one.summary) == ("too-little-data", True)
    both = verdict_on([], [], coverage_of(fleet_of(300, a=(dark, 0), b=(dark, 0))), None)
    assert "2 hours could not be seen" in both.summary


def test_a_pod_that_was_pushed_down_is_no_cause_however_far_beyond_its_request():
    found = assess(pod(HOG, "a", 0.2, during(60, 90, 4)), pod(WEB, "a", 0.3, 3.0))
    assert [each.workload for each in found.causes] == [HOG]
    assert [(each.workload, each.also_cause) for each in found.sufferers] == [(WEB, False)]


def test_a_pod_that_fills_a_node_up_to_its_limit_is_its_cause_and_is_asked_for_a_request():
    found = assess(pod(HOG, "a", 2, during(60, 90, 8), limit=3.5), pod(WEB, "a", 0.05, 0.9))
    assert workloads_of(found.causes, found.held_at_limit, found.sufferers) == [[HOG], [HOG], [WEB]]
    assert [each.field for each in found.changes if each.workload == HOG] == ["requests", "limits"]


def test_a_week_of_contention_is_one_episode_with_unseen_edges():
    (episode,) = assess(pod(WEB, "a", 1, 6, WEEK), minutes=WEEK).episodes
    assert (episode.start_seen, episode.end_seen, episode.causes) == (False, False, [WEB])


@pytest.mark.parametrize(
    ("workload", "container", "now", "suggested", "says"),
    [
        (WEB, "app", Resources(0.1, 0.33), 0.33, "cannot exceed the limit"),
        (WEB, "app", Resources(0.1, sidecar=True), 1.0, "initContainers"),
        (WEB, "app", Resources(0.1), 1.0, "costs 9 CPUs more for its 10 replicas"),
        (WEB, "istio-proxy", Resources(0.1), 1.0, "where it is injected"),
        ("a/Job/once", "app", Resources(0.1), 1.0, "no patch for a Job"),
    ],
)
def test_advice_fits_the_container_as_it_is_now(workload, container, now, suggested, says):
    need = Recommendation(workload, container, "requests", 0.98, Resources(0.1), "")
    (change,) = (
        Adviser({workload: Template({container: now})}, {}, {workload: 10}, AdmissionRules())
        .advise([need])
        .changes
    )
    assert change.suggested == suggested
    assert says in str(list(details_of(change)))


@pytest.mark.parametrize(
    ("workload", "template", "says"),
    [
        ("a/DaemonSet/logs", Template({"app": Resources(0.1)}), "must fit on every node"),
        (WEB, Template({}, is_gone=True), "not in the cluster now"),
        (WEB, Template({"app": Resources(0.1, 0.1)}), "cannot exceed the limit"),
    ],
)
def test_a_request_that_cannot_be_raised_is_no_change_with_its_reason(workload, template, says):
    need = Recommendation(workload, "app", "requests", 0.98, Resources(0.1), "")
    advice = Adviser({workload: template}, {}, {}, AdmissionRules()).advise([need])
    assert (advice.changes, says in advice.no_changes[0].reason) == ([], True)


def test_a_recorded_parent_beats_a_guess_from_the_name():
    owner, key = guessed_owner("web-6d5f7c9b8-x7k2p"), ("a", "ReplicaSet", "web-6d5f7c9b8")
    assert workload_key("a", "p", owner, {}) == "a/Deployment/web"
    assert workload_key("a", "p", owner, {key: recorded_owner("Rollout", "web")}) == "a/Rollout/web"
    assert (
        workload_key("a", "p", owner, {key: recorded_owner("<none>", "<none>")})
        == "a/ReplicaSet/web-6d5f7c9b8"
    )
    assert workload_key("a", "etcd", recorded_owner("Node", "n"), {}) == "a/Pod/etcd"


def test_the_replay_shields_the_node_of_a_service_that_fits_nowhere_and_moves_its_neighbour():
    others = (pod(f"x/Deployment/on-{node}", node, 1, 1.5) for node in "bc")
    (episode,) = assess(
        pod(SEARCH, "a", 0.5, during(60, 90, 3.5, 1)), pod(WEB, "a", 1.5, 1.2), *others
    ).episodes
    replay = episode.replay
    assert (replay.aim, replay.preparation.action, replay.preparation.workload) == ("room", "shield", SEARCH)
    assert [(move.workload, move.action) for move in replay.moves] == [(WEB, "surge")]
    shield, move, *_ = replay_lines(replay)
    assert shield.startswith("Shield the node for shop/search")
    assert "to make room for the service that starves" in move


@pytest.mark.parametrize("worse_node", ["a", "b"])
def test_the_advice_on_a_limit_gives_the_same_time_as_the_table(worse_node):
    replicas = [
        pod(WEB, node, 0.5, during(30, 150 if node == worse_node else 60, 2, 0.1), limit=1) for node in "ab"
    ]
    found = assess(*replicas)
    (held,), (change,) = found.held_at_limit, found.changes
    assert held.seconds == pytest.approx(2 * 3600, abs=300)
    assert f" for {duration(held.seconds)}," in change.reason
