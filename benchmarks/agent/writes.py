"""How often real load makes the publishing rule write.

Time runs ten times too fast: the rule is told that 5 s have passed at each sample. Short samples
average less, so they are noisier than real ones.
"""

from collections.abc import Iterator

from benchmarks.agent.sampling import statuses
from extender.policy.config.load import LoadConfig
from extender.policy.measure.publishing import PublishingRule
from tests.support.cgroups import RealPods

_PERIOD = 0.5
_SAMPLES = 72
_WARM_UP = 12  # the first write, the ring filling, and the rule learning the noise
_NODES = 5000
_JITTERS = 200
_CASES = {"steady": ("steady", 2, _PERIOD), "noisy": ("noisy", 2, _PERIOD)}


def measure() -> Iterator[tuple[str, float]]:
    step = LoadConfig().sample_period
    for name, workload in _CASES.items():
        with RealPods() as pods:
            pods.add(*workload)
            seen = list(statuses(pods, _PERIOD, _SAMPLES))
        writes = sum(_writes(seen, step) for _ in range(_JITTERS)) / _JITTERS
        pressures = [status.pressure for status in seen]
        yield f"{name}: least pressure", min(pressures)
        yield f"{name}: most pressure", max(pressures)
        yield (
            f"{name}: writes a second from {_NODES} such nodes",
            _NODES * writes / ((_SAMPLES - _WARM_UP) * step),
        )


def _writes(seen: list, step: float) -> int:
    rule, writes = PublishingRule(), 0
    for index, status in enumerate(seen):
        if rule.reason(status, index * step):
            rule.published(status, index * step)
            writes += index >= _WARM_UP
    return writes
