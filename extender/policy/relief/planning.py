"""What the planner and the actions go by: the snapshot, and what the plan has used up so far."""

from collections.abc import Callable
from copy import copy
from functools import cache

from msgspec.structs import replace

from extender.policy.model.pod import Pod
from extender.policy.relief.budgets import Budgets
from extender.policy.relief.destinations import Destination, Destinations
from extender.policy.relief.ledger import Move, Step
from extender.policy.relief.protections import Protections
from extender.policy.relief.snapshot import Snapshot
from extender.policy.relief.spare_cpu import SpareCpu


class Planning:
    """It never changes. Its methods return another, which shares all that was worked out."""

    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self.snapshot = snapshot
        self.now = now
        self.steps: tuple[Step, ...] = ()  # those that are planned so far
        self.protections = Protections(snapshot, now)
        self.budgets = Budgets(snapshot, now)
        self.spare_cpu = SpareCpu(snapshot.cluster)
        self.managed_nodes = [
            state for state in snapshot.cluster.nodes.values() if state.node and state.managed
        ]
        # A function, as it is costly to make and most passes never need it.
        self.destinations: Callable[[], Destinations] = cache(lambda: Destinations(snapshot, now))

    def with_step(self, pod: Pod, step: Step, destination: Destination | None = None) -> "Planning":
        """Returns what is left for the next step, once this one is planned."""
        left = self.with_room_taken(pod, step.demand, destination)
        left.steps = (*self.steps, step)
        if isinstance(step, Move):
            left.budgets = self.budgets.after(pod, step)
        return left

    def with_room_taken(self, pod: Pod, demand: float, destination: Destination | None) -> "Planning":
        left = copy(self)
        if destination:
            room = self.destinations().after(pod, demand, destination)
            left.destinations = lambda: room
        return left

    def supposing(self, action: str) -> "Planning":
        """Returns the same, with an action switched on that is off."""
        supposed = copy(self)
        supposed.snapshot = replace(self.snapshot, supposed_action=action)
        supposed.destinations = cache(lambda: self.destinations().supposing(supposed.snapshot))
        return supposed
