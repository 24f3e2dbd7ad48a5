"""One cluster's run: build it, overload its nodes, and have each incident judged."""

import itertools
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple

import yaml

from benchmarks.incidents import judge
from benchmarks.incidents.agreement import compare
from benchmarks.incidents.autoscalers import ClusterAutoscaler, Karpenter
from benchmarks.incidents.cloud import ModelledCloud
from benchmarks.incidents.costs import Costs
from benchmarks.incidents.descheduler import Descheduler, Tuning
from benchmarks.incidents.history import Overload
from benchmarks.incidents.kwok import RealClusterAutoscaler, RealKarpenter
from benchmarks.incidents.manifests import manifests, node_manifest
from benchmarks.incidents.overloads import MIX, Draw, draw, kinds
from benchmarks.incidents.population import NAMESPACES, Workload, pod_count, populate
from benchmarks.incidents.records import incident_record, snapshot
from benchmarks.incidents.rows import ROWS
from benchmarks.incidents.timelines import Timelines
from benchmarks.incidents.twins import bind_as_placed, save_placement
from benchmarks.incidents.world import World
from extender.policy.config import Config
from extender.sandbox.children import Child, wait_for
from extender.sandbox.cluster import STEP_SECONDS
from extender.sandbox.control_plane import CRDS, ControlPlane
from tests.support.metrics_api import metrics_api

_AUTOSCALERS = {"karpenter": Karpenter, "cluster-autoscaler": ClusterAutoscaler}
# Go programs spend less CPU on idle threads and on garbage this way, so more clusters fit on a machine.
_THRIFTY_GO = ["env", "GOMAXPROCS=1", "GOGC=200"]
_LEAD_IN = 120  # no pod can be older than its object, and the product spares young ones
_CALM = 0.8  # of a node, at most, before the first overload


class Run(NamedTuple):
    row: str
    seed: int
    overloads: int
    spread: float  # seconds over which the overloads begin
    watch: float  # seconds that each lasts
    after: float  # seconds from the end of the last until what is left is counted
    config: dict | None
    product: Path
    logs: Path | None
    karpenter: Path | None  # the real program, in place of the model
    karpenter_crds: Path | None
    cluster_autoscaler: Path | None
    descheduler: Tuning | None
    twin_of: str | None  # the row whose first placement this cluster copies

    def placement_file(self, row: str) -> Path:
        return self.logs / f"{row}-{self.seed}" / "placement.json"


class _Watched(NamedTuple):
    drawn: Draw
    overload: Overload
    at_onset: dict[int, dict]


class _Plane(ControlPlane):
    """It takes the product's code and its CRDs from a checkout."""

    def __init__(self, product: Path) -> None:
        super().__init__(api_server_flags=["--enable-priority-and-fairness=false"])
        self._product = product
        self.in_checkout = ["env", "-C", product, f"PYTHONPATH={product}"]

    def spawn(self, name: str, command: list) -> Child:
        prefix = self.in_checkout if command[0] == sys.executable else _THRIFTY_GO
        return super().spawn(name, [*prefix, *command])

    def install_crd(self) -> None:
        for path in (self._product / "manifests/crd").glob("*.crd.yaml"):
            self.client.create(CRDS, yaml.safe_load(path.read_text()))
        super().install_crd()


def run_cluster(run: Run, building: AbstractContextManager) -> dict:
    """`building` is held while the cluster is built, which takes far more CPU than to run it."""
    if run.twin_of:
        wait_for(f"{run.twin_of} to place its pods", run.placement_file(run.twin_of).exists, timeout=900)
    with ExitStack() as exits:
        with building:
            trial = _Trial(run, exits.enter_context(_Plane(run.product)), exits)
            trial.build()
        return trial.play()


class _Trial:
    def __init__(self, run: Run, plane: _Plane, exits: ExitStack) -> None:
        self._run, self._row, self._plane, self._client = run, ROWS[run.row], plane, plane.client
        self._logs = run.logs and run.logs / f"{run.row}-{run.seed}"
        self._nodes, self._workloads = populate(run.seed, self._row.packed)
        self._world = exits.enter_context(World(self._client, self._workloads, run.seed))
        self._cloud = ModelledCloud(self._client, self._world, self._workloads)
        self._costs = Costs(self._world, self._cloud, self._workloads)
        self._autoscaler = self._real_autoscaler = self._choose_real_autoscaler()
        self._kinds = kinds(run.seed)
        self._overloads: list[Overload] = []
        self._watched: list[_Watched] = []
        self._incidents: list[dict] = []
        self._not_drawn = 0
        self._lags = []
        self._exits = exits
        self._descheduler: Descheduler | None = None
        self._timelines = Timelines(self._world)
        self._placement = run.twin_of and json.loads(run.placement_file(run.twin_of).read_text())
        exits.enter_context(metrics_api(plane, self._usage_of, lambda: self._world.cpus_used))
        if self._logs:
            self._logs.mkdir(parents=True, exist_ok=True)
            (self._logs / "incidents.jsonl").write_text("")
            exits.callback(self._keep_logs)

    @property
    def _now(self) -> float:
        return self._world.now

    def build(self) -> None:
        """The stock scheduler places the first pods in every row. The product comes afterwards."""
        plane, world = self._plane, self._world
        self._start_nodes()
        for name in NAMESPACES:
            self._client.create("/api/v1/namespaces", {"metadata": {"name": name}})
        plane.start_controllers(
            "--controllers=horizontalpodautoscaling,persistentvolume-binder", "--kube-api-qps=100"
        )
        scheduler = self._place_first_pods()
        world.building = False
        for pod in world.pods.values():
            pod.seat.scale = 1.0
        for node, claims in world.claims().items():
            excess = sum(sum(claim.wants) for claim in claims.values()) / (_CALM * world.nodes[node].cpus)
            for pod in claims:
                pod.seat.scale = 1 / max(1.0, excess)
        if config := self._run.config:
            plane.start_product("evict", config=config)
            serve = plane.start_serve(config=config)
            if self._row.opted_in:
                scheduler.kill()
                plane.children.remove(scheduler)
                plane.start_scheduler(serve.url)
            world.start_agents(Config())
        if self._row.descheduler:
            self._pass(STEP_SECONDS)  # or its averages would start from the idle pods of the build
            self._descheduler = Descheduler(plane, world, self._run.descheduler)
            self._exits.enter_context(self._descheduler.running())
        if self._real_autoscaler:
            self._real_autoscaler.begin()
        elif self._row.autoscaler:
            self._autoscaler = _AUTOSCALERS[self._row.autoscaler](self._cloud, random.Random(self._run.seed))

    def play(self) -> dict:
        run = self._run
        self._pass(_LEAD_IN)
        if self._descheduler:
            self._descheduler.check()
        began, spent, room = self._now, self._cpu_seconds(), self._room()
        self._say(f"begins with {room}")
        self._costs.begin()
        self._lags.clear()
        for slot in range(run.overloads):
            self._pass(began + run.spread * slot / run.overloads - self._now)
            self._begin_overload(random.Random(f"{run.seed} {slot}"))
        self._pass(began + run.spread + run.watch - self._now)
        self._pass(run.watch, until=lambda: not self._watched)
        self._costs.end_overloads()
        self._pass(run.after)
        seconds = self._now - began
        cores = {name: (used - spent[name]) / seconds for name, used in self._cpu_seconds().items()}
        result = {
            "row": run.row,
            "seed": run.seed,
            "not drawn": self._not_drawn,
            **self._costs.figures(),
            "room": room,
            "cores": {name: round(used, 3) for name, used in cores.items()},
            "longest lag": max(self._lags),
            "late steps": sum(lag > 1 for lag in self._lags),
            "the record": self._agreement(self._incidents) if run.config else {},
            "descheduler": self._descheduler and self._descheduler.check(),
            "tracebacks": sum(child.log().count("Traceback") for child in self._plane.children),
        }
        if self._logs:
            (self._logs / "cluster.json").write_text(json.dumps(result))
        return result | {"incidents": self._incidents}

    def _usage_of(self, app: str) -> Iterator[tuple[str, str, dict[str, float]]]:
        for pod in list(self._world.pods.values()):
            if app in ("", pod.workload.name) and pod.running(time.time()):
                names = (container.name for container in pod.workload.containers)
                yield pod.workload.namespace, pod.name, dict(zip(names, pod.usage, strict=True))

    def _choose_real_autoscaler(self) -> RealKarpenter | RealClusterAutoscaler | None:
        run = self._run
        if self._row.autoscaler == "karpenter" and run.karpenter:
            return RealKarpenter(self._plane, self._world, run.karpenter, run.karpenter_crds)
        if self._row.autoscaler == "cluster-autoscaler" and run.cluster_autoscaler:
            return RealClusterAutoscaler(self._plane, self._world, run.cluster_autoscaler, self._cloud)
        return None

    def _start_nodes(self) -> None:
        if self._real_autoscaler:
            self._real_autoscaler.start(self._nodes)
        else:
            for node in self._nodes:
                self._client.create("/api/v1/nodes", node_manifest(node))

        def joined() -> bool:
            self._pass(STEP_SECONDS)
            return sum(node.ready and not node.taints for node in self._world.nodes.values()) >= len(
                self._nodes
            )

        wait_for("the first nodes to join", joined, timeout=300, interval=0)

    def _place_first_pods(self) -> Child:
        """Returns the stock scheduler, which a twin starts only once its pods are in place."""
        scheduler = None if self._placement else self._plane.start_scheduler(None)
        for batch in self._batches():
            self._deploy(batch)
        if self._logs:
            save_placement(self._world, self._run.placement_file(self._run.row))
        return scheduler or self._plane.start_scheduler(None)

    def _batches(self) -> list[list[Workload]]:
        if not self._row.packed:
            # Jobs come to a cluster that is in use. In an empty one they would all take the largest nodes.
            jobs = [workload for workload in self._workloads if workload.kind == "Job"]
            return [[workload for workload in self._workloads if workload not in jobs], jobs]
        # The largest pods come first, as they would not fit into the gaps that the others leave.
        ordered = sorted(
            self._workloads, key=lambda workload: (workload.kind != "DaemonSet", -workload.request)
        )
        return [ordered[: len(ordered) // 3], ordered[len(ordered) // 3 :]]

    def _deploy(self, workloads: list[Workload]) -> None:
        """A pod that fits nowhere gets a node at once, as it would have when the cluster grew."""
        world = self._world
        for workload in workloads:
            for path, body in manifests(workload):
                self._client.create(path, body)
        builder = Karpenter(self._cloud, random.Random(self._run.seed))
        builder.boot_seconds = (0.0, 0.0)

        def started() -> bool:
            self._pass(STEP_SECONDS)
            if self._placement:
                bind_as_placed(self._client, self._placement)
            elif not self._real_autoscaler:
                builder.provision()
            ready = Counter(pod.workload.name for pod in world.pods.values() if pod.ready)
            return all(ready[workload.name] >= pod_count(workload, self._nodes) for workload in workloads)

        wait_for("the first pods to start", started, timeout=300, interval=0)

    def _begin_overload(self, chance: random.Random) -> None:
        """Where the cluster has no cause of the kind that is due, the next kind is tried."""
        world = self._world
        causes = {overload.seat for overload in self._overloads}
        spared = {overload.node for overload in self._overloads}
        for pod in world.pods.values():
            if pod.seat.number in causes:
                spared |= {pod.node, pod.workload.name}
        for kind in itertools.islice(self._kinds, sum(MIX.values())):
            if drawn := draw(world, kind, spared, chance):
                self._burden(drawn, drawn.extra)
                seat = drawn.seat and drawn.seat.number
                overload = Overload(kind, drawn.node, seat, self._now, self._now + self._run.watch)
                self._overloads.append(overload)
                self._timelines.begin(overload)
                self._pass(STEP_SECONDS)
                self._watched.append(_Watched(drawn, overload, snapshot(world)))
                return
            self._not_drawn += 1

    def _end_overload(self, drawn: Draw, planned: Overload, at_onset: dict[int, dict]) -> None:
        world, overload = self._world, planned._replace(end=self._now)
        others = [other for other in self._overloads if other is not planned]
        verdict = judge.verdict(overload, [*world.moments, world.look_ahead()], others)
        record = {"row": self._run.row, "seed": self._run.seed}
        record |= incident_record(world, overload, drawn.facts, verdict, at_onset)
        record["timeline"] = self._timelines.end(planned)
        self._burden(drawn, 0.0)
        self._incidents.append(record)
        self._say(f"{overload.node}, {overload.kind}: {verdict.result}")
        if self._logs:
            with (self._logs / "incidents.jsonl").open("a") as lines:
                lines.write(json.dumps(record) + "\n")
            self._copy_logs()

    def _burden(self, drawn: Draw, extra: float) -> None:
        if drawn.seat:
            drawn.seat.extra = extra
        else:
            self._world.burned[drawn.node] = extra

    def _pass(self, seconds: float, until: Callable[[], bool] = bool) -> None:
        end = self._now + seconds
        while self._now < end and not until():
            before = self._now
            self._world.step()
            self._lags.append(self._now - before - STEP_SECONDS)
            self._cloud.step()
            if self._autoscaler:
                self._autoscaler.step(self._now)
            if self._descheduler:
                self._descheduler.step()
            if self._logs:
                self._timelines.step()
            self._costs.step()
            while self._watched and self._now >= self._watched[0].overload.end:
                self._end_overload(*self._watched.pop(0))
            for child in self._plane.children:
                if not child.running():
                    raise RuntimeError(f"{child.log_file.stem} exited: {child.log()[-1000:]}")

    def _room(self) -> dict:
        pods, cpus = self._world.pods.values(), sum(node.cpus for node in self._world.nodes.values())
        used, requested = sum(sum(pod.usage) for pod in pods), sum(sum(pod.requests) for pod in pods)
        shares = {"used": round(used / cpus, 2), "requested": round(requested / cpus, 2)}
        return {"nodes": len(self._world.nodes), "CPUs": round(cpus), "pods": len(pods), **shares}

    def _cpu_seconds(self) -> dict[str, float]:
        spent = {"model": sum(resource.getrusage(resource.RUSAGE_SELF)[:2])}
        for child in self._plane.children:
            stats = (Path(f"/proc/{pid}/stat").read_text() for pid in (child.process.pid, *child.forks()))
            ticks = sum(int(each) for stat in stats for each in stat.rpartition(")")[2].split()[11:13])
            spent[child.log_file.stem.rpartition("-")[0]] = ticks / os.sysconf("SC_CLK_TCK")
        return spent

    def _agreement(self, incidents: list[dict]) -> dict[str, int]:
        """As a user would ask, once the last overloads are over."""
        command = [*self._plane.in_checkout, sys.executable, "-m", "extender", "incidents"]
        command.append(f"--kubeconfig={self._plane.kubeconfig}")
        page = [f"--html={self._logs}/record.html"] if self._logs else []
        listed = subprocess.run([*command, *page, "-o", "json"], capture_output=True, check=True).stdout
        counts, differences = compare(incidents, json.loads(listed)["incidents"], self._run.watch)
        if self._logs:
            (self._logs / "record.json").write_bytes(listed)
            (self._logs / "differences.json").write_text(json.dumps(differences))
        return counts

    def _say(self, text: str) -> None:
        print(f"{self._run.row}, seed {self._run.seed}: {text}", flush=True)

    def _keep_logs(self) -> None:
        self._copy_logs()
        fields = ("firstTimestamp", "eventTime", "count", "involvedObject", "reason", "message")
        events = self._client.get("/api/v1/events")["items"]
        lines = (json.dumps({key: event.get(key) for key in fields}) + "\n" for event in events)
        (self._logs / "events.jsonl").write_text("".join(lines))

    def _copy_logs(self) -> None:
        for child in self._plane.children:
            shutil.copy(child.log_file, self._logs)
