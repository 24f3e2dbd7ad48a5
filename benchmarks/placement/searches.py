"""What is tuned of each peer. Every one may have data as fresh as ours."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from benchmarks.placement.peers.crane import Crane
from benchmarks.placement.peers.descheduler import Descheduler
from benchmarks.placement.peers.katalyst import Katalyst
from benchmarks.placement.peers.koordinator import Koordinator
from benchmarks.placement.peers.trimaran import TargetLoadPacking
from benchmarks.placement.scenario import STEP
from benchmarks.placement.scheduler import Policy


class Axis(NamedTuple):
    """The search starts from the first value, and goes past the others as far as makes any sense."""

    values: tuple[float, ...]
    least: float = 0
    most: float = math.inf


Grid = Mapping[str, Axis]

KOORDINATOR_TUNED = "Koordinator, tuned"
SEARCHES: dict[str, tuple[Callable[..., Policy], Grid]] = {
    KOORDINATOR_TUNED: (
        partial(Koordinator, period=STEP),
        {
            "memory_hot_above": Axis((100, 80, 90), most=100),
            "memory_cool_up_to": Axis((85, 55, 100), most=100),
            "cpu_weight": Axis((10, 3, 30), 1, 100),
            "reject_above": Axis((100, 90, 120), most=200),
            "weight": Axis((10, 3, 30), 1, 100),
            "hot_above": Axis((95, 90, 99), most=99),
            "cool_up_to": Axis((45, 60, 75), most=95),
            "hot_rounds": Axis((0, 2)),
            "window": Axis((5, 30, 120), STEP),
            "cpu_factor": Axis((0.85, 0.6, 1.2)),
            "history": Axis((0, 1800, 86400), most=86400),
        },
    ),
    "Trimaran TargetLoadPacking, tuned": (
        partial(TargetLoadPacking, period=STEP, delay=0),
        {
            "target": Axis((40, 1, 20, 60), 1, 99),
            "weight": Axis((3, 1, 10), 1, 100),
            "window": Axis((30, 5, 120), STEP),
        },
    ),
    "Crane, tuned": (
        partial(Crane, period=STEP),
        {
            "reject_mean_above": Axis((0.85, 0.75, 1), most=1),
            "reject_peak_above": Axis((0.95, 0.85, 1), most=1),
            "weight": Axis((30, 10, 100), 1, 100),
            "window": Axis((5, 30, 300), STEP),
        },
    ),
    "descheduler, tuned": (
        partial(Descheduler, by_use=True),
        {
            "high": Axis((0.99, 0.8, 0.9), most=0.99),
            "low": Axis((0.4, 0.6)),
            "period": Axis((120, 30), STEP),
        },
    ),
    "Katalyst, tuned": (
        partial(Katalyst, period=STEP),
        {"lower": Axis((0.8, 0.7, 0.9)), "upper": Axis((1.8, 1.0, 1.3)), "cool_down": Axis((300, 30, 120))},
    ),
}
