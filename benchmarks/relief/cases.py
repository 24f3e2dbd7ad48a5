"""What runs in each case, and what should come of it."""

from typing import NamedTuple


class Workload(NamedTuple):
    """One pod. `calm` and `peak` are the CPUs that it needs before the onset and from then on."""

    name: str
    calm: float
    peak: float
    request: float
    threads: int = 64
    spins: bool = False
    limit: float | None = None
    kind: str = "Deployment"


class Target(NamedTuple):
    text: str
    most_evictions: int | None = None
    relieved: tuple[str, ...] = ()  # the workloads that must recover
    within: float | None = None  # seconds from the onset
    stays: tuple[str, ...] = ()


class Case(NamedTuple):
    workloads: tuple[Workload, ...]
    target: Target
    watch: float = 240  # seconds from the onset: time for an eviction, its cool-down and another
    watch_to_the_end: bool = False
    peak_lasts: float | None = None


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


_LEFT_ALONE = Target("no eviction", 0)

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
    "busy": Case(_services(0.8), _LEFT_ALONE),
    "spike": Case(_services(1.15), _LEFT_ALONE, peak_lasts=30),
    "limited": Case(
        (Workload("limited", 0.1, 0.8, 0.1, limit=0.3), Workload("web", 0.3, 0.3, 0.1)), _LEFT_ALONE
    ),
}
