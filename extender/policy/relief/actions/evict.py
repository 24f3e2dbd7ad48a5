"""`evict` calls the Eviction API. It costs a replica until the replacement is Ready, and cannot be undone."""

from extender.policy.model.rights import Right
from extender.policy.relief.actions.action import EventKind, MoveAction, Words
from extender.policy.relief.ledger import Move


class Eviction(Move, frozen=True, kw_only=True, tag="evict"):
    pass


class EvictAction(MoveAction[Eviction]):
    name = "evict"
    step_type = Eviction
    words = Words(
        past="evicted",
        meaning="We removed a pod, and its controller made another on a node with room. "
        "Meanwhile its workload had one replica fewer.",
        taken=EventKind(
            "Warning", "CPUPressureEviction", "Evicted a pod from this node, which was short of CPU."
        ),
    )
    writes = (Right(("create",), "pods/eviction"),)
    # The usual refusal is a PodDisruptionBudget's, which passes soon.
    refusal_seconds = 30.0
    calls_eviction_api = True


EVICT = EvictAction()
