"""A program written against the releases, by their paths. Today's code must give it the same answers.

Decisions may change between releases, so it asks only what has one right answer.
It uses everything that `extender/_compat` holds: add a part, or a line to one, with each new entry.
"""

from datetime import UTC, datetime
from pathlib import Path
from tempfile import NamedTemporaryFile
from unittest.mock import Mock

import numpy as np
from extender.policy.load.plugin import LoadPlugin
from extender.policy.load.sample import ContainerSample, NodeSample, PoolSample
from extender.policy.overview import view_node
from extender.policy.placement.board import LoadBoard

from extender.adapters.kube.ledger import StoredLedger
from extender.adapters.kube.snapshots import SnapshotFeed
from extender.policy.cluster.constraints import Constraints
from extender.policy.cluster.node import Condition, Node
from extender.policy.cluster.pod import Owner, Pod
from extender.policy.cluster.report import Report
from extender.policy.config import Config
from extender.policy.config.load import LoadConfig
from extender.policy.eviction import heat
from extender.policy.eviction.planner import plan
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.eviction.sources import Source
from extender.policy.placement.placer import Placer, V
from extender.runtime.config_file import read_yaml

NOW = datetime(2027, 1, 1, tzinfo=UTC).timestamp()
LOAD = LoadConfig()
# On nodes of 8 CPUs, each pod's request, usage and load. Only `hog-0` takes more than it requests.
PODS = {
    "hot": {"hog-0": (1, 4, 7.6), "db-0": (4, 4, 7.4)},
    "half": {"web-0": (1, 4, 4), "hog-1": (1, 1, 1)},
    "idle": {},
}
NODES = list(PODS)


def a_pod(name, node="", cpu=0.1):
    app = name.partition("-")[0]
    times = ("created", "bound_at", "running_since", "ready_since") if node else ()
    return Pod(
        uid=name,
        name=name,
        node=node,
        requests={"cpu": cpu},
        owner=Owner("ReplicaSet", app, app),
        workload=f"default/Deployment/{app}",
        **dict.fromkeys(times, NOW - 3600),
    )


def measure(node):
    """What the load plugin makes of a full ring of equal samples."""
    containers = tuple(ContainerSample(uid, load, usage) for uid, (_, usage, load) in PODS[node].items())
    load, usage = sum(each.load for each in containers), sum(each.usage for each in containers)
    pool = PoolSample(name="share", size=8, load=load, usage=usage, containers=containers)
    plugin = LoadPlugin()
    for age in reversed(range(LOAD.ring_size)):
        status = plugin.observe(NodeSample(time=NOW - age, source="program", pools=(pool,)), LOAD)
    return status


def filled(board):
    room = {"allocatable": {"cpu": 8, "memory": 2.0**36, "pods": 110}, "cpu_capacity": 8}
    labels = {board.config.eviction.node_group_label: "general"}
    for node, pods in PODS.items():
        ready = {"Ready": Condition("True")}
        board.set_node(Node(name=node, uid=node, labels=labels, conditions=ready, **room), NOW)
        for name, (request, _, _) in pods.items():
            board.set_pod(a_pod(name, node, request), NOW)
        board.set_report(Report(node=node, status=measure(node), written_at=NOW), NOW)
    return board


def a_board():
    return filled(LoadBoard(Config()))


def passed(board, pod):
    return [NODES[at] for at in Placer(board).filter(pod, NODES, NOW).passed]


def measuring():
    pools = {node: measure(node).pools[0] for node in NODES}
    return {node: [pool.level, pool.load, [pod.uid for pod in pool.pods]] for node, pool in pools.items()}


def filtering():
    return passed(a_board(), a_pod("new"))


def prioritizing():
    ranking = Placer(a_board()).prioritize(a_pod("new", cpu=2), NODES, NOW)
    return {
        "pick": NODES[ranking.pick],
        "decisive": ranking.decisive,
        "best first": [NODES[at] for at in ranking.badness.argsort()],
        "penalised": (ranking.ratio_penalty > 0).tolist(),
    }


def evicting():
    return [[each.name, each.node, each.destination] for each in plan(Snapshot(a_board()), NOW).intents]


def steering_away():
    board = a_board()
    board.evicted_from = {"default/Deployment/new": {"idle": NOW + 60}}
    return [board.evicted_from, passed(board, a_pod("new"))]


def taking_a_snapshot():
    feed = SnapshotFeed(Mock(**{"clock.now.return_value": NOW}), Config())
    filled(feed.board)
    with feed.snapshot(StoredLedger(paused=True)) as snapshot:
        return [sorted(snapshot.board.nodes), snapshot.paused]


def judging_heat():
    board = a_board()
    hot, worst = board.nodes["hot"], heat.worst_pools(board, NOW)
    return {
        "levels": {node: pool.level for node, pool in worst.items()},
        "judged": [pool.name for pool in heat.judged_pools(hot, LOAD, NOW)],
        "skipped": heat.judged_pools(hot, LoadConfig(skip_pools=("share",)), NOW),
        "hard bound": heat.hard_bound(worst["hot"], LOAD),
        "group": heat.group_of(hot.node, board.config),
        "breaker": heat.Breaker(board, worst).blockers(hot.node),
    }


def viewing_a_node():
    view = view_node(a_board().nodes["hot"], LOAD, NOW, 1)
    return [view.name, view.level, view.state, [pod.name for pod in view.pods]]


def adopting_a_report():
    state = a_board().nodes["idle"]
    state.published = Report(node="idle", status=measure("hot"), written_at=NOW)
    state.adopt_report(1.0, 0.1)
    return [sorted(state.loads), sorted(state.closed_pools)]


def odds_and_ends():
    with NamedTemporaryFile() as file:
        Path(file.name).write_text("load: {ringSize: 3}")
        document = read_yaml(Path(file.name))
    preferences = [Constraints(has_pod_preferences=each).has_preferences for each in (False, True)]
    return [document, preferences, repr(dict[str, V][int])]


def judging_by_another_config():
    state = a_board().nodes["hot"]
    other = state.judged_by(LoadConfig(skip_pools=("share",)))
    return [len(each.judged_pools(NOW)) for each in (state, other)]


def reading_a_view():
    board = a_board()
    board.evicted_from = {"default/Deployment/new": {"idle": NOW + 60}}
    return board.view(NOW).evicted_from


def asking_whether_one_move_is_enough():
    board = a_board()
    state = board.nodes["hot"]
    source = Source(Snapshot(board), state, state.report.status.pools[0], NOW)
    return source.surely_overloaded_without(source.shares)


def reading_history():
    from extender.policy.history.episodes import Episode
    from extender.policy.history.roles import parts_in
    from extender.policy.history.series import ContainerHistory, Grid, PodHistory, Resources

    grid = Grid(0, 60, 30, 60)

    def pod(name, before, during):
        usage, never = np.where(grid.times < 900, before, during), np.zeros(30)
        container = ContainerHistory("app", usage, never, Resources(0.5))
        names = {"namespace": "a", "name": name, "node": "hot", "workload": f"a/Deployment/{name}"}
        return PodHistory(**names, owner=None, containers=[container], waiting=never)

    episode = Episode("hot", 4, 900, 1740, 1.0, None, True, True, 0)
    parts = parts_in(episode, grid, [pod("hog", 0.1, 3.5), pod("web", 1.5, 0.5)], {})
    return [[each.cause, each.dropped] for each in parts]


def advising_on_history():
    from extender.policy.history.advice import Need, advise
    from extender.policy.history.gaps import seen_and_expected
    from extender.policy.history.series import Fleet, Grid, NodeHistory, Resources

    grid = Grid(0, 60, 4, 60)
    nodes = {name: NodeHistory.blank(name, 4, grid) for name in "ab"}
    nodes["a"].busy[:] = nodes["b"].busy[[0, 3]] = 0.5
    need = Need("a/Deployment/hog", "app", "requests", 3.5, Resources(0.5), "it used that")
    changes = [[each.current, each.suggested] for each in advise([need], {}, {}, {})]
    return [changes, [each.tolist() for each in seen_and_expected(Fleet(grid, nodes))]]


# By the first release that can run them.
PARTS = {
    "0.1.0": [
        measuring,
        filtering,
        prioritizing,
        evicting,
        steering_away,
        taking_a_snapshot,
        judging_heat,
        viewing_a_node,
        adopting_a_report,
        odds_and_ends,
    ],
    "0.2.0": [
        judging_by_another_config,
        reading_a_view,
        asking_whether_one_move_is_enough,
        reading_history,
        advising_on_history,
    ],
}


def run(versions):
    return {part.__name__: part() for version in versions for part in PARTS.get(version, ())}
