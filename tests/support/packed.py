"""A Fleet at the default config, whose pods take time to start and are placed by their requests alone."""

from dataclasses import dataclass, field
from itertools import count

from msgspec.structs import replace

from extender.policy.model.pod import HASH_LABEL, RELEASED_ANNOTATION, Release
from extender.policy.relief.actions import ACTIONS
from extender.policy.relief.signals import DETOUR_TAINT, SHIELD_TAINT
from tests.support.thread_pools import STEP, Fleet, Moved
from tests.support.values import NOW, a_pod

BOOT_SECONDS, NEW_NODE_SECONDS, NEW_NODE_CPUS = 15, 45, 4


@dataclass
class World:
    """How the cluster treats a new pod."""

    autoscaler: bool = True
    broken: set = field(default_factory=set)  # the apps whose new pods never become Ready


class PackedFleet(Fleet):
    """No pod has opted in to our scheduler. Each `service` is a Deployment of one replica."""

    def __init__(self, nodes, **eviction):
        defaults = {"actions": list(ACTIONS), "protect": {}, "schedulerNames": ["pressure-extender"]}
        super().__init__(dict(nodes), eviction=defaults | eviction)
        self.world = World()
        self.pending, self.given_back, self.lowest_ready = {}, [], {}
        self._suffixes = count()

    def service(self, name, node, needs, cpu, **fields):
        self.add(name, node, needs, cpu=cpu, has_probe=True, **fields)
        self.change(name, labels={**self.pods[name].labels, HASH_LABEL: "1"})
        app = fields.get("app", name)
        self.add_deployment(app, len(self.pods_of(app)))

    def submit(self, name, needs=0.1, **fields):
        """Adds a pod that has no node yet."""
        self.work[name] = next(iter(self.work.values()))._replace(needs=needs)
        self._wait(replace(a_pod(name, app=name, **fields), created=self.now))

    def pods_of(self, app):
        return [pod for pod in self.pods.values() if pod.labels.get("app") == app]

    def node(self, name):
        return self.cluster.nodes[name].node

    def change_node(self, name, **fields):
        self.cluster.set_node(replace(self.node(name), **fields), self.now)

    def shielded(self):
        return [name for name in self.cpus if self.node(name).shield]

    def tainted(self):
        return [name for name in self.cpus if SHIELD_TAINT in self.node(name).taints]

    def detoured(self):
        return [name for name in self.cpus if DETOUR_TAINT in self.node(name).taints]

    def released(self):
        return sorted(pod.name for pod in self.pods.values() if pod.release)

    def run(self, seconds, evicting=True):
        for _ in range(seconds // STEP):
            self._start_pods()
            super().run(STEP, evicting)
            self._schedule()
            for app in {pod.labels["app"] for pod in self.pods.values()} | self.lowest_ready.keys():
                ready = sum(pod.ready_since is not None for pod in self.pods_of(app))
                self.lowest_ready[app] = min(ready, self.lowest_ready.get(app, ready))
        return self

    def end_surge(self, surge):
        old = self.pods[surge.name]
        if not surge.is_undone:
            self.cluster.drop_pod(self.pods.pop(old.name))
            return
        self.given_back.append(old.name)
        for pods in (self.pending, self.pods):
            for new in [pod for pod in pods.values() if pod.workload == old.workload]:
                if new.created >= old.release.at:
                    self.cluster.drop_pod(pods.pop(new.name))
        self.change(old.name, release=None, annotations={}, labels={**old.labels, HASH_LABEL: "1"})

    def _replace(self, old, action):
        name = f"{old.labels['app']}-new-{next(self._suffixes)}"
        self.work[name] = self.work[old.name]
        unstarted = dict.fromkeys(("start_time", "running_since", "ready_since", "unready_since"))
        self._wait(replace(old, uid=name, name=name, node="", created=self.now, **unstarted))
        self.moves.append(Moved(old.name, old.node, "", self.now - NOW, action))
        if action == "evict":
            self.cluster.drop_pod(self.pods.pop(old.name))
            return
        app = old.labels["app"]
        release = Release(old.uid, app, "1", int(self.now), len(self.pods_of(app)))
        self.change(old.name, release=release, annotations={RELEASED_ANNOTATION: "{}"}, labels={"app": app})

    def _wait(self, pod):
        self.pending[pod.name] = pod
        self.cluster.set_pod(pod, self.now)

    def _schedule(self):
        for pod in list(self.pending.values()):
            free = {name: self._free(name) for name in self.cpus if self._admits(name, pod)}
            if free:
                del self.pending[pod.name]
                node = max(free, key=lambda name: (name not in self.detoured(), free[name] / self.cpus[name]))
                self._bind(
                    replace(pod, node=node, bound_at=self.now, start_time=self.now, unschedulable=False)
                )
            elif self.world.autoscaler and self.now - pod.created >= NEW_NODE_SECONDS:
                if pod.cpu_request <= NEW_NODE_CPUS and not pod.spec.constraints.node_selector:
                    self.add_node(f"new-{len(self.cpus)}", NEW_NODE_CPUS)
            else:
                self._wait(replace(pod, unschedulable=True))

    def _admits(self, name, pod):
        node = self.node(name)
        hard_taints = (taint for taint in node.taints if taint != DETOUR_TAINT)
        is_open = not node.cordoned and all(map(pod.spec.constraints.tolerates, hard_taints))
        is_selected = all(part.matches(node.labels) for part in pod.spec.constraints.node_selector)
        return is_open and is_selected and pod.cpu_request <= self._free(name) + 1e-9

    def _free(self, name):
        return self.cpus[name] - sum(pod.cpu_request for pod in self.pods.values() if pod.node == name)

    def _start_pods(self):
        for pod in list(self.pods.values()):
            is_starting = pod.running_since is None and self.now >= pod.bound_at + BOOT_SECONDS
            if is_starting and pod.labels["app"] not in self.world.broken:
                self.change(pod.name, running_since=self.now, ready_since=self.now)

    def _work_of(self, pod):
        return (0.0, 1) if pod.running_since is None else super()._work_of(pod)


def packed(hot=8, others=(8, 8, 8, 8, 8), spare=0.5, kind=PackedFleet, **eviction):
    """The node `hot` has a service `api` and four neighbours. Each other node has `spare` CPUs free."""
    fleet = kind({"hot": hot} | {f"other-{index}": cpus for index, cpus in enumerate(others)}, **eviction)
    fleet.service("api", "hot", 0.5, cpu=1)
    for name, needs in (("large", 1.5), ("medium", 1.0), ("small", 0.5), ("tiny", 0.1)):
        fleet.service(name, "hot", needs, cpu=1.5)
    for index, cpus in enumerate(others):
        fleet.service(f"filling-{index}", f"other-{index}", 0.4 * cpus, cpu=cpus - spare)
    return fleet.run(60)


def overloaded(need=6.5, **options):
    fleet = packed(**options)
    fleet.set_need("api", need)
    return fleet


def until(fleet, condition, seconds=180):
    for _ in range(seconds // 5):
        if condition(fleet.run(5)):
            return fleet
    raise AssertionError(f"not within {seconds}s: {fleet.moves}")


def details(fleet, name):
    (candidate,) = (found for found in fleet.plan().examine("hot").candidates if found.pod.name == name)
    return " ".join(map(str, (*candidate.blockers, *candidate.in_place_blockers)))


def with_a_second_overload(**fields):
    """The service `large` has a pod on both hot nodes."""
    fleet = packed()
    fleet.add_node("hot-2", 8)
    fleet.service("api-2", "hot-2", 0.5, cpu=1)
    fleet.service("idle", "hot-2", 0.01, cpu=5.5)
    fleet.service("large-2", "hot-2", 1.5, cpu=1.5, app="large")
    for name in ("large", "large-2"):
        fleet.change(name, **fields)
    fleet.lowest_ready.clear()
    fleet.run(60).set_need("api", 6.5)
    fleet.set_need("api-2", 7.5)
    return fleet
