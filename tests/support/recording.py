"""The modelled fleet, with its incidents recorded."""

from msgspec.structs import replace

from extender.adapters.kube.incidents import INCIDENTS, read_incidents, write_incident
from extender.adapters.kube.peaks import read_peaks, write_peaks
from extender.adapters.kube.watched import write_watched
from extender.policy.cluster.peaks import hashed
from extender.policy.incidents.record import Incident, Participant, RecordedStep, Result, second_of
from extender.policy.incidents.tracker import IncidentTracker
from extender.policy.incidents.watched import Watched
from extender.policy.relief.planner import Plan
from extender.sandbox.children import wait_for
from tests.support.placing import peaks_of
from tests.support.thread_pools import Fleet
from tests.support.values import NOW

KEPT_CONFIG_MAPS = ["configmap/pressure-extender-peaks", "configmap/pressure-extender-watched"]


class RecordedFleet(Fleet):
    """`stored` is what the cluster would hold. In a `dry_run` nothing is carried out."""

    def __init__(self, *arguments, dry_run=False, **options):
        super().__init__(*arguments, **options)
        self.tracker, self.stored, self.dry_run = IncidentTracker(), {}, dry_run

    def restart(self):
        self.tracker = IncidentTracker(self.stored.values())

    def incidents(self):
        return list(self.stored.values())

    def _evict(self):
        self._record()
        if not self.dry_run:
            super()._evict()

    def _record(self):
        snapshot, on_record = (
            replace(self.snapshot(), dry_run=self.dry_run),
            {one.node for one in self.incidents()},
        )
        for _, new in self.tracker.observe(Plan(snapshot, self.now), on_record):
            self.stored[new.name] = new


def a_party(workload, **fields):
    fields = {"request": 0.5, "usage": 3.0, "demand": 4.0, "seconds": 60, "seen_at": second_of(NOW), **fields}
    return Participant(workload=workload, **{"pods": (f"{workload.rpartition('/')[2]}-0",), **fields})


def a_step(pod, at=NOW, **fields):
    workload = pod.replace("/", "/Deployment/").removesuffix("-0")
    figures = {
        "action": "evict",
        "outcome": "helped",
        "cause": True,
        "request": 0.5,
        "usage": 3.0,
        "demand": 4.0,
    }
    return RecordedStep(pod=pod, uid=f"uid-of-{pod}", workload=workload, at=second_of(at), **figures | fields)


def an_incident(node="hot", serial=1, start=NOW, seconds=60, result=Result.RELIEVED, **fields):
    end = second_of(start + seconds)
    fields = {
        "causes": (a_party("batch/Deployment/encoder", replicas=1),),
        "sufferers": (a_party("shop/Deployment/web", request=0.1, usage=0.3, demand=0.5, earlier_usage=0.5),),
        "starved_seconds": seconds,
        "settled": result != Result.OPEN,
        **fields,
    }
    times = {
        "start": second_of(start),
        "starved_at": end,
        "seen_at": end,
        "end": None if result == Result.OPEN else end,
    }
    return Incident(node=node, serial=serial, cpus=8, result=result, **times, **fields)


def leave_history(client):
    """Stores an incident and a peak, as a running install would have."""
    wait_for("the CRD", lambda: client.get(INCIDENTS.path()))
    write_incident(client, an_incident("earlier", start=client.clock.now() - 600))
    write_watched(client, Watched())
    write_peaks(client, peaks_of({"default/ReplicaSet/earlier": 2}, client.clock.now()))


def history_left(client):
    """Returns whether that incident, and that peak, are still stored."""
    nodes = {incident.node for incident in read_incidents(client)}
    return "earlier" in nodes, hashed("default/ReplicaSet/earlier") in read_peaks(client).days
