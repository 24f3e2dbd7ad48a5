"""One pod's life under a kubelet: what it needs, its probes and restarts, and the status that says so."""

import itertools
import math
import random
from dataclasses import dataclass, field

from benchmarks.incidents.kernel import Claim
from benchmarks.incidents.population import Workload
from extender.sandbox.objects import Json, timestamp

_SERVED = 0.98  # of its need
_UNREADY_AFTER, _FLAPS_AFTER, _KILLED_AFTER, _RECOVERS_AFTER = 30.0, 45.0, 60.0, 5.0
_BACK_OFF_FORGOTTEN_AFTER = 600.0


@dataclass(eq=False)
class Seat:
    """One replica's work, which passes to the pod's replacement."""

    workload: Workload
    scale: float = 1.0  # of its calm need
    extra: float = 0.0  # CPUs, during an overload
    number: int = field(default_factory=itertools.count().__next__)


class Pod:
    def __init__(
        self, uid: str, name: str, owner: str, seat: Seat, now: float, chance: random.Random
    ) -> None:
        self.uid, self.name, self.owner, self.seat, self.born = uid, name, owner, seat, now
        self.workload = seat.workload
        self.node, self.qos = "", ""
        self.asked: list[Json] = []  # each container's resources in the spec
        self.applied: list[Json] = []
        self.requests: list[float] = []  # as applied
        self.deferred = False
        self.wants = self.usage = [0.0] * len(self.workload.containers)
        self.ready = self.starving = False
        self.resize_restarts = 0
        self.exits_at: float | None = None
        self.written: Json | None = None
        # A volume has to be detached and attached.
        self._pull = chance.uniform(2, 6) + (
            chance.uniform(10, 20) if self.workload.kind == "StatefulSet" else 0
        )
        self._drain = chance.uniform(2, 10)
        self._phase, self._period = chance.uniform(0, math.tau), chance.uniform(60, 300)
        self._runs_at = self._first_ran_at = math.inf
        self._bound_at = self._ready_changed = 0.0
        self._failing = self._served = self._back_off = 0.0
        self._restarts = 0
        self._last_state: Json = {}

    def bind(self, node: str, now: float) -> None:
        self.node, self._bound_at, self._ready_changed = node, now, now
        self._runs_at = self._first_ran_at = now + self._pull
        self.apply()

    def backdate(self, seconds: float) -> None:
        self.bind(self.node, self._bound_at - seconds)
        self.ready, self._ready_changed = True, self._runs_at + self.workload.boot

    def terminate(self, now: float) -> None:
        self.exits_at = now + (self._drain if self.running(now) else 0)

    def apply(self) -> None:
        self.applied, self.requests, self.deferred = self.asked, requests_of(self.asked), False

    def resize(self, now: float) -> None:
        if self.workload.restarts_on_resize and self.asked[0] != self.applied[0] and self.running(now):
            self.resize_restarts += 1
            self._restart(now, 0.0)
        self.apply()

    def running(self, now: float) -> bool:
        return now >= self._runs_at

    def warm(self, now: float) -> bool:
        return now >= self._runs_at + self.workload.warm_up

    def claim(self, now: float, replicas: int, *, warm: bool = False) -> Claim:
        """Replicas that an autoscaler adds share the calm work. With `warm`, as once it has warmed up."""
        workload = self.workload
        calm = self.seat.scale * (1 + 0.08 * math.sin(self._phase + math.tau * now / self._period))
        if not warm and now < self._first_ran_at:
            calm = 0.0
        if workload.autoscaled:
            calm *= workload.replicas / max(workload.replicas, replicas)
        needs = [each.need * calm for each in workload.containers]
        needs[0] += self.seat.extra
        if not (warm or self.warm(now)):
            needs[0] = self._warming(needs[0], now)
        wants = [min(need, each.limit or need) for need, each in zip(needs, workload.containers, strict=True)]
        return Claim(self.qos, wants, self.requests)

    def _warming(self, need: float, now: float) -> float:
        if not self.running(now):
            return 0.0
        progress = (now - self._runs_at) / self.workload.warm_up
        burst = need + self.workload.containers[0].need
        return {"idle": 0.02, "slow": need * progress, "burst": burst}[self.workload.start]

    def run(self, wants: list[float], usage: list[float], now: float, seconds: float) -> None:
        self.wants, self.usage, self.starving = wants, usage, starves(wants, usage)
        workload = self.workload
        booted = now >= self._runs_at + workload.boot
        failing = booted and self.starving and workload.probe in ("fails", "flaps")
        self._failing, self._served = (self._failing + seconds, 0) if failing else (0, self._served + seconds)
        ready = booted and (self._failing < _UNREADY_AFTER if self.ready else self._served >= _RECOVERS_AFTER)
        if workload.probe == "flaps" and self._failing >= _FLAPS_AFTER:
            self._failing, ready = 0.0, True
        if workload.liveness and self._failing >= _KILLED_AFTER and self.exits_at is None:
            wait = self._back_off if now - self._runs_at < _BACK_OFF_FORGOTTEN_AFTER else 0.0
            self._back_off = min(300.0, max(10.0, 2 * wait))
            self._restart(now, wait)
        self._set_ready(ready and self.running(now), now)

    def _set_ready(self, ready: bool, now: float) -> None:
        if ready != self.ready:
            self.ready, self._ready_changed = ready, now

    def _restart(self, now: float, wait: float) -> None:
        self._last_state = self._ended(self._runs_at, now)
        self._runs_at, self._failing = now + 2 + wait, 0.0
        self._restarts += 1
        self._set_ready(False, now)

    def _ended(self, start: float, now: float) -> Json:
        times = {"startedAt": timestamp(min(start, now)), "finishedAt": timestamp(now)}
        return {"terminated": {"exitCode": 143, "reason": "Error", **times}}

    def outline(self, now: float) -> object:
        """Changes whenever `status` does, and is cheaper."""
        return self.ready, self.running(now), self._restarts, self.applied, self.deferred, self._bound_at

    def status(self, now: float, *, exited: bool = False) -> Json:
        """As a strategic merge patch."""
        if exited:
            self._set_ready(False, now)
        ready = {"status": str(self.ready), "lastTransitionTime": timestamp(self._ready_changed)}
        ready["reason"] = None if self.ready else "ContainersNotReady"
        pending = {"status": "True", "reason": "Deferred"} if self.deferred else {"$patch": "delete"}
        main, *sidecars = (self._container(at, now, exited) for at in range(len(self.applied)))
        native = self.workload.native_sidecar
        return {
            "phase": "Failed" if exited else "Running" if now >= self._first_ran_at else "Pending",
            "startTime": timestamp(self._bound_at),
            "conditions": [
                {"type": "Initialized", "status": "True", "lastTransitionTime": timestamp(self._bound_at)},
                {"type": "Ready", **ready},
                {"type": "ContainersReady", **ready},
                {"type": "PodResizePending", **pending},
            ],
            "containerStatuses": [main] if native else [main, *sidecars],
            "initContainerStatuses": sidecars if native else [],
        }

    def _container(self, at: int, now: float, exited: bool) -> Json:
        """Only the first has probes, and so restarts."""
        name, since = self.workload.containers[at].name, self._first_ran_at if at else self._runs_at
        running, restarts = now >= since and not exited, 0 if at else self._restarts
        state = {"waiting": {"reason": "CrashLoopBackOff" if restarts else "ContainerCreating"}}
        if running:
            state = {"running": {"startedAt": timestamp(since)}}
        count = restarts if running or exited else max(0, restarts - 1)
        status = {
            "name": name,
            "image": "none",
            "imageID": "none",
            "ready": running if at else self.ready,
            "started": running,
            "restartCount": count,
            "state": self._ended(since, now) if exited else state,
            "lastState": {} if at else self._last_state,
            "resources": self.applied[at],
            "allocatedResources": self.applied[at].get("requests", {}),
        }
        if now >= self._first_ran_at:
            status["containerID"] = f"containerd://{self.uid.replace('-', '')}{at:016x}{count:016x}"
        return status


def starves(wants: list[float], usage: list[float]) -> bool:
    return sum(usage) < _SERVED * sum(wants)


def requests_of(resources: list[Json]) -> list[float]:
    texts = (each.get("requests", {}).get("cpu", "0") for each in resources)
    return [float(text[:-1]) / 1000 if text.endswith("m") else float(text) for text in texts]
