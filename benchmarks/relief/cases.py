"""What runs in each case, and what should come of it."""

from typing import NamedTuple

from tests.support.service import HEALTH_PORT, PORT

# Where each workload has one pod, so that two small nodes are enough.
_EVICTING_ONLY_REPLICAS = {
    "eviction": {"enabled": True, "actions": ["evict"], "protect": {"onlyReplica": False}}
}


class Workload(NamedTuple):
    """`calm` and `peak` are the CPUs that all its pods need, before the onset and from then on."""

    name: str
    calm: float
    peak: float
    request: float
    threads: int = 64
    spins: bool = False
    limit: float | None = None
    kind: str = "Deployment"
    probe_port: int | None = None  # with a readiness probe, its traffic is HTTP, through a Service
    replicas: int = 1  # the first starts on the first node, and others on the second


class Target(NamedTuple):
    text: str
    most_evictions: int | None = None
    relieved: tuple[str, ...] = ()  # the workloads that must recover
    within: float | None = None  # seconds from the onset
    stays: tuple[str, ...] = ()
    always_an_endpoint: bool = False
    in_place: bool = False  # no container restarts, and a request is raised and later put back
    ready_again: bool = False  # a probe fails, and it is no relief until all replicas are Ready


class Case(NamedTuple):
    workloads: tuple[Workload, ...]
    target: Target
    watch: float = 240  # seconds from the onset: time for an eviction, its cool-down and another
    watch_to_the_end: bool = False
    peak_lasts: float | None = None
    second_node_cordoned: bool = False
    config: dict = _EVICTING_ONLY_REPLICAS


def _services(total: float) -> tuple[Workload, ...]:
    needs = {"web": 0.4, "api": 0.3, "search": 0.45}
    scale = total / sum(needs.values())
    return tuple(Workload(name, need / 2, round(need * scale, 3), 0.1) for name, need in needs.items())


def _hog(threads: int, kind: str = "Deployment") -> Workload:
    return Workload("hog", 0.1, threads, 0.25, threads, spins=True, kind=kind)


def _hog_beside_a_service(threads: int) -> Case:
    return Case(
        (_hog(threads), Workload("web", 0.4, 0.4, 0.1)),
        Target("the service recovers; at most 2 evictions in 10 minutes", 2, ("web",)),
        watch=600,
        watch_to_the_end=True,
    )


def _acting(*actions: str) -> dict:
    return {"eviction": {"enabled": True, "actions": list(actions)}}


_DEFAULTS = {"eviction": {"enabled": True}}
_LEFT_ALONE = Target("no move", 0)

CASES = {
    "services": Case(
        _services(1.15),
        Target("one eviction; p99 falls to a fifth within 2 minutes", 1, ("web", "api", "search"), 120),
    ),
    "hog-few": _hog_beside_a_service(2),
    "hog-many": _hog_beside_a_service(64),
    "job": Case(
        (_hog(4, "Job"), Workload("starved", 0.35, 0.35, 0.05), Workload("modest", 0.15, 0.15, 0.3)),
        Target(
            "the starved service is rescued; the Job and the pod within its request stay",
            relieved=("starved",),
            stays=("hog", "modest"),
        ),
    ),
    # With two thirds of the CPU while it runs, `steady` is runnable 45% of the time: a load near 1.45.
    "cpu-bound": Case(
        (
            Workload("spinner", 0.3, 1.0, 0.1, threads=1, spins=True),
            Workload("steady", 0.3, 0.3, 0.2, threads=1, spins=True),
        ),
        Target("relieved within 3 minutes", relieved=("spinner", "steady"), within=180),
    ),
    "busy": Case(_services(0.8), _LEFT_ALONE, config=_DEFAULTS),
    "spike": Case(_services(1.15), _LEFT_ALONE, peak_lasts=30, config=_DEFAULTS),
    "limited": Case(
        (Workload("limited", 0.1, 0.8, 0.1, limit=0.3), Workload("web", 0.3, 0.3, 0.1)),
        _LEFT_ALONE,
        config=_DEFAULTS,
    ),
    # These probes do not queue behind requests, so only a move can take an endpoint away.
    "surge": Case(
        tuple(each._replace(probe_port=HEALTH_PORT) for each in _services(1.15)),
        Target(
            "no request finds no endpoint; p99 falls to a fifth",
            relieved=("web", "api", "search"),
            always_an_endpoint=True,
        ),
        config=_acting("evict", "surge"),
    ),
    "shield": Case(
        tuple(
            Workload(name, calm, peak, 0.25, probe_port=HEALTH_PORT)
            for name, calm, peak in (("api", 0.2, 0.75), ("web", 0.2, 0.2), ("search", 0.2, 0.2))
        ),
        Target(
            "the starving service keeps its node; no request finds no endpoint; p99 falls to a fifth",
            relieved=("api",),
            stays=("api",),
            always_an_endpoint=True,
        ),
        config=_DEFAULTS,
    ),
    "boost": Case(
        (_hog(4)._replace(request=0.4), Workload("web", 0.35, 0.35, 0.1)),
        Target(
            "p99 falls to a fifth within 30 s; no restart and no move; the request is put back",
            0,
            ("web",),
            30,
            in_place=True,
        ),
        watch=540,  # the peak, the 5 minutes for which a boost outlasts it, and some slack
        peak_lasts=90,
        second_node_cordoned=True,
        config=_acting("evict", "surge", "boost"),
    ),
    # This probe queues like any request. An unready pod gets no traffic and recovers, so it flaps.
    "probe": Case(
        (_hog(4, "Job")._replace(request=0.6), Workload("web", 0.4, 0.4, 0.05, probe_port=PORT, replicas=2)),
        Target("Ready again, and serving well, within 2 minutes", None, ("web",), 120, ready_again=True),
        config=_acting("evict"),
    ),
}
