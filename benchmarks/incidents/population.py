"""A seed's nodes and workloads."""

import random
from dataclasses import dataclass
from typing import NamedTuple

ZONES = ("a", "b", "c")
NAMESPACES = ("shop", "search", "payments", "media", "data", "platform")
_SIZES = [4] * 26 + [8] * 22 + [16] * 9 + [32] * 3
_USE = 0.42  # of all CPUs, when calm
# The kind, how many workloads, and the least and most replicas.
_MIX = (
    ("Deployment", 56, 1, 1),
    ("Deployment", 30, 2, 2),
    ("Deployment", 30, 3, 8),
    ("StatefulSet", 8, 1, 3),
    ("Job", 12, 1, 2),
)


class Node(NamedTuple):
    name: str
    cpus: int
    zone: str


class Container(NamedTuple):
    name: str
    need: float
    request: float  # 0 for none
    limit: float | None = None


@dataclass(frozen=True)
class Workload:
    name: str
    namespace: str
    kind: str
    replicas: int
    containers: tuple[Container, ...]  # the first is the one that an overload makes busy
    native_sidecar: bool = False
    threads: int = 0  # of its pool; 0 if it is CPU-bound, with a thread for each CPU that it needs
    probe: str = "none"  # its readiness probe while it starves: none, passes, fails or flaps
    liveness: bool = False
    start: str = "plain"  # or idle, slow or burst
    warm_up: float = 0.0  # seconds from its container's start to its full need
    boot: float = 0.0  # seconds from its container's start until its probe can pass
    autoscaled: bool = False
    budget: tuple[str, int | str] | None = None
    apart: str = ""  # zones (preferred) or nodes (required)
    recreate: bool = False
    restarts_on_resize: bool = False
    zone: str = ""  # the only one that it runs in


def populate(seed: int) -> tuple[list[Node], list[Workload]]:
    chance = random.Random(seed)
    nodes = [Node(f"node-{at:02}", cpus, ZONES[at % 3]) for at, cpus in enumerate(_SIZES)]
    shapes = [
        (kind, chance.randint(least, most), min(3.0, chance.lognormvariate(0, 0.6)))
        for kind, count, least, most in _MIX
        for _ in range(count)
    ]
    chance.shuffle(shapes)
    unit = _USE * sum(_SIZES) / sum(replicas * size for _, replicas, size in shapes)
    daemons = [
        Workload("logs", "platform", "DaemonSet", 0, (Container("main", 0.06, 0.1),), threads=16),
        Workload("scanner", "platform", "DaemonSet", 0, (Container("main", 0.1, 0.5),), zone=ZONES[0]),
    ]
    return nodes, daemons + [
        _workload(chance, at, kind, replicas, size * unit) for at, (kind, replicas, size) in enumerate(shapes)
    ]


def _pick(chance: random.Random, **weights: float) -> str:
    return chance.choices(list(weights), list(weights.values()))[0]


def _workload(chance: random.Random, serial: int, kind: str, replicas: int, need: float) -> Workload:
    name, namespace = f"{kind.lower()[:3]}-{serial:03}", chance.choice(NAMESPACES)
    if kind == "Job":
        request = chance.choice((1.0, 2.0, 2.0))  # batch work asks for whole CPUs
        return Workload(name, namespace, kind, replicas, (Container("main", need, request),))
    autoscaled = kind == "Deployment" and replicas > 1 and chance.random() < 0.3
    probe = _pick(chance, none=15, passes=35, fails=35, flaps=15)
    start = _pick(chance, plain=55, idle=15, slow=15, burst=15)
    boot = chance.uniform(30, 60) if start == "slow" else chance.uniform(3, 20)
    budgets = [("minAvailable", max(1, replicas - 1)), ("minAvailable", "50%")]
    budgets += [("maxUnavailable", 1), ("maxUnavailable", "25%")]
    return Workload(
        name,
        namespace,
        kind,
        replicas,
        _containers(chance, need, autoscaled),
        native_sidecar=chance.random() < 0.5,
        threads=chance.choice((0, 16, 32, 64)),
        probe=probe,
        liveness=probe != "none" and chance.random() < 0.5,
        start=start,
        warm_up={"plain": 0, "idle": chance.uniform(30, 90), "slow": 2 * boot, "burst": boot}[start],
        boot=0 if probe == "none" else boot,
        autoscaled=autoscaled,
        budget=chance.choice(budgets) if chance.random() < (0.5 if replicas > 1 else 0.15) else None,
        apart=_pick(chance, any=60, zones=25, nodes=15) if replicas > 1 else "",
        recreate=kind == "Deployment" and replicas == 1 and chance.random() < 0.1,
        restarts_on_resize=chance.random() < 0.05,
    )


def _containers(chance: random.Random, need: float, autoscaled: bool) -> tuple[Container, ...]:
    """An autoscaler keeps use a little under its target. Other requests are guesses, or were copied."""
    style = "scaled" if autoscaled else _pick(chance, guessed=60, copied=15, limited=12, exact=6, none=7)
    guess = max(0.05, min(3.0, round(need * chance.lognormvariate(0, 0.7), 2)))
    roomy = round(need * chance.uniform(1.6, 2), 2)
    request, limit = {
        "scaled": (roomy, None),
        "guessed": (guess, None),
        "copied": (0.1, None),
        "limited": (guess, float(max(chance.choice((2, 4, 8)), round(2 * max(guess, need))))),
        "exact": (roomy, roomy),
        "none": (0.0, None),
    }[style]
    main = Container("main", need, request, limit)
    if style in ("none", "exact") or chance.random() > 0.3:
        return (main,)
    return main, Container("proxy", min(0.06, need / 10), 0.1, chance.choice((None, 1.0)))
