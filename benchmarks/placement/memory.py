"""The memory that pods use and request. Neither follows from their CPU."""

from typing import NamedTuple

import numpy as np

from extender.policy.arrays import Floats

MEAN_USE = 0.6  # of the cluster's memory
GROWTH_SECONDS = 300.0
_POD_SIZES = (1, 2, 4)  # in proportion; the scale follows from MEAN_USE
_MISSIZING = 1.5  # requests are off by up to this factor, either way
_REQUESTS_PER_USE = 1.1
_LARGEST_GIB = 16.0  # half of the smallest node


class Memory(NamedTuple):
    use: Floats  # GiB by step and slot, once a pod has grown
    request: Floats  # GiB by slot


def model(rng: np.random.Generator, shares: list[Floats], present: Floats, gib: float) -> Memory:
    """`shares`: each Deployment's series, by step and replica. `present`: each slot's share of the time."""
    sized = [each * rng.choice(_POD_SIZES) for each in shares]
    use = np.hstack(sized)
    wanted = [np.full(each.shape[1], each.mean() * _MISSIZING ** rng.uniform(-1, 1)) for each in sized]
    scale = MEAN_USE * gib / (use.mean(axis=0) @ present)
    use, request = np.minimum(use * scale, _LARGEST_GIB), np.concatenate(wanted)
    request *= _REQUESTS_PER_USE * (use.mean(axis=0) @ present) / (request @ present)
    return Memory(use, np.clip(request, 0.01, _LARGEST_GIB).round(3))
