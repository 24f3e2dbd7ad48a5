"""A small cluster for tests of the eviction policy."""

from msgspec.structs import replace

from extender.policy.eviction.outcomes import review
from extender.policy.eviction.planner import plan
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.state.board import LoadBoard
from tests.support.values import NOW, a_config, a_node, a_pod, a_report


class World:
    """Nodes of 10 CPUs: Soft above a load of 10, Hard above 18.

    `hot` starts with a load of 20 that no pod accounts for. Siblings live on `home`, which is cordoned.
    """

    def __init__(self, cool=("cool",), config=None, **eviction):
        self.now = NOW
        self.board = LoadBoard(a_config(**config or {}, eviction=eviction))
        self.snapshot = Snapshot(self.board)
        self.background = {}
        self.loads = {}  # by UID
        self.add_node("hot", 20)
        self.add_node("home", cordoned=True)
        for name in cool:
            self.add_node(name)

    def add_node(self, name, load=0.0, **fields):
        self.board.set_node(a_node(name, **fields), self.now)
        self.background[name] = load
        self.report(name)

    def add_pod(self, name, node="hot", load=None, siblings=0, **fields):
        fields = {"app": name, "running_for": 3600, **fields}
        for index in range(siblings):
            self.board.set_pod(a_pod(f"{name}-{index}", "home", **fields), self.now)
        self.board.set_pod(pod := a_pod(name, node, **fields), self.now)
        if load is not None:
            self.loads[name] = load
            self.report(node)
        return pod

    def add_hog(self, name="hog", load=5, node="hot", **fields):
        return self.add_pod(name, node, load, **{"siblings": 1, **fields})

    def add_replacement(self, app, node, **fields):
        self.add_pod(f"{app}-new", node, **{"app": app, "running_for": NOW - self.now, **fields})

    def remove(self, name, node="hot"):
        self.board.drop_pod(self.board.nodes[node].pods[name])

    def report(self, name, **options):
        pods = {uid: self.loads[uid] for uid in self.board.nodes[name].pods if uid in self.loads}
        load = self.background[name] + sum(pods.values())
        level = "Hard" if load > 18 else "Soft" if load > 10 else "Normal"
        options = {"load": load, "level": level, "pods": pods, "at": self.now, **options}
        self.board.set_report(a_report(name, **options), self.now)

    def set(self, **fields):
        self.snapshot = replace(self.snapshot, **fields)

    def wait(self, seconds):
        """Time passes, every node reports, and the ledger is reviewed."""
        self.now += seconds
        for name in self.background:
            self.report(name)
        return self.review()

    def review(self):
        reviewed = review(self.snapshot, self.now)
        self.set(ledger=reviewed.ledger)
        return reviewed

    def plan(self):
        return plan(self.snapshot, self.now)

    def victims(self):
        return [intent.name for intent in self.plan().intents]

    def destinations(self):
        return [intent.destination for intent in self.plan().intents]

    def blockers(self, pod=None, node="hot"):
        """Of the node, or of one of its pods."""
        (found,) = (each for each in self.plan().nodes if each.node == node)
        if pod:
            (found,) = (each for each in found.candidates if each.pod.name == pod)
        return {blocker.reason: blocker.detail for blocker in found.blockers}

    def evict(self):
        """Carry the plan out. The victims are gone at once."""
        intents = self.plan().intents
        for intent in intents:
            self.set(ledger=self.snapshot.ledger.confirm(intent, self.now))
            self.remove(intent.uid, intent.node)
        self.review()
        return [intent.name for intent in intents]

    def states(self):
        return {each.name: each.state for each in self.snapshot.ledger.evictions}
