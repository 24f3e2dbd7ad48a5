"""Which nodes have the storage drivers that a pod needs, and room to attach its volumes."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from extender.policy.arrays import Flags, Floats
from extender.policy.cluster.pod import Pod
from extender.policy.eviction.snapshot import Snapshot
from extender.policy.scheduler.filters import Check
from extender.policy.scheduler.node_index import NodeIndex

# The scheduler's old name for this resource. Under it, room is promised as for any request.
_RESOURCE_PREFIX = "attachable-volumes-csi-"


def room_needed(pod: Pod, snapshot: Snapshot) -> dict[str, float]:
    """Its requests, and its attachments."""
    attachments = {_RESOURCE_PREFIX + driver: count for driver, count in _by_driver(pod, snapshot).items()}
    return {**pod.requests, **attachments}


def _by_driver(pod: Pod, snapshot: Snapshot) -> Counter[str]:
    return Counter(volume.driver for volume in set(snapshot.volumes_of(pod)) if volume.driver)


class Attachments:
    def __init__(self, snapshot: Snapshot, index: NodeIndex) -> None:
        self._snapshot = snapshot
        self._index = index
        self._free: dict[str, Floats] = {}

    def checks(self, pod: Pod, promised: Mapping[str, Floats]) -> Iterator[Check]:
        needed = _by_driver(pod, self._snapshot)
        for driver in (*needed, *pod.inline_drivers):
            # Some drivers do not register, so one is missed only where the pod's own node shows it.
            if driver in self._snapshot.drivers.get(pod.node, ()):
                yield f"without the storage driver {driver}", self._having(driver)
        for driver, count in needed.items():
            wanted = promised.get(_RESOURCE_PREFIX + driver, 0.0) + count
            yield f"at the volume limit of {driver}", wanted <= self._free_of(driver)

    def _having(self, driver: str) -> Flags:
        return self._index.only(node for node, drivers in self._snapshot.drivers.items() if driver in drivers)

    def _free_of(self, driver: str) -> Floats:
        if driver not in self._free:
            free = self._free[driver] = np.full(len(self._index.names), np.inf)
            for at, state in enumerate(self._index.states):
                if (limit := self._snapshot.drivers.get(state.name, {}).get(driver)) is not None:
                    pods = (pod for pod in state.pods.values() if pod.claims)
                    volumes = (volume for pod in pods for volume in self._snapshot.volumes_of(pod))
                    free[at] = limit - len({each.name for each in volumes if each.driver == driver})
        return self._free[driver]
