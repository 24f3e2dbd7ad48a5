"""Dividing CPUs among the pools that run on them, so that none is counted twice."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from extender.policy.measure.kernel.activity import CpuSet

# Claimed on top of its load, so that an idle pool beside a hot one keeps a size and stays Normal.
_MARGIN = 0.05


def divide_cpus(
    cpus: Mapping[str, CpuSet], loads: Mapping[str, float], yielding: Collection[str] = ()
) -> dict[str, float]:
    """Each pool's size. A pool fills the CPUs that it has to itself before it claims shared ones.

    What nobody claims is split evenly, except that `yielding` pools leave it to the others.
    """
    sharers = defaultdict(list)
    for name, cpuset in sorted(cpus.items()):
        for cpu in cpuset:
            sharers[cpu].append(name)
    counts = Counter(map(tuple, sharers.values()))
    sizes = dict.fromkeys(cpus, 0.0)
    for names in sorted(counts, key=lambda names: (len(names), names)):
        firm = [name for name in names if name not in yielding] or names
        claims = {name: max(0.0, loads[name] - sizes[name]) + _MARGIN * (name in firm) for name in names}
        shares = _fair_shares(counts[names], claims)
        spare = max(0.0, counts[names] - sum(shares.values())) / len(firm)
        for name in names:
            sizes[name] += shares[name] + spare * (name in firm)
    return sizes


def _fair_shares(capacity: float, claims: Mapping[str, float]) -> dict[str, float]:
    """Max-min fair: small claims are met in full, and large ones get the same."""
    shares: dict[str, float] = {}
    for name in sorted(claims, key=claims.__getitem__):
        shares[name] = min(claims[name], capacity / (len(claims) - len(shares)))
        capacity -= shares[name]
    return shares
