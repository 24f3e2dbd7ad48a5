"""The words of the blocker `no-destination`: what refused the nodes, and what would lift that."""

from collections.abc import Sequence
from typing import NamedTuple

from extender.policy.relief.blockers import Blocker, Reason
from extender.policy.scheduler import filters

# What is wrong with a node by our own checks, beside the scheduler's `filters`.
NOT_READY = "not Ready"
KUBELET_PRESSURE = "under disk, memory or PID pressure"
OTHER_PLATFORM = "of an OS or architecture that it is not seen to run on"
UNMANAGED = "unmanaged"
UNREPORTED = "with no fresh report"
JUST_LEFT = "that just evicted its workload"
CPU_PRESSURE = "under CPU pressure"
NO_FREE_MEMORY = "short of free memory"
NO_SPARE_CPU = "with too little spare CPU"
WOULD_TURN_HARD = "that would turn Hard"
NO_DRIVER = "without the storage driver "
AT_VOLUME_LIMIT = "at the volume limit of "
RESERVED = "reserved for another evicted pod that may clash with it"

ADD_A_NODE = "add a node that has room for it"
_AND_THEN = ", and then "
_MOST_REFUSALS_LISTED = 3


class Refusal(NamedTuple):
    """The nodes that passed all earlier checks, and failed this one."""

    complaint: str
    nodes: int


class _Verbs(NamedTuple):
    be: str
    have: str
    lack: str


_OF_ONE, _OF_MANY = _Verbs("is", "has", "lacks"), _Verbs("are", "have", "lack")
_AFTER_WOULD = _Verbs("be", "have", "lack")


class _Advice(NamedTuple):
    change: str = ""  # what makes such a node take the pod; empty if it only lacks room
    or_a_new_node: bool = True  # False if a new node would have the same fault, or is not worth adding


# A complaint gets the first row that it begins with.
_ADVICE = {
    NOT_READY: _Advice("get another node Ready"),
    KUBELET_PRESSURE: _Advice("end the disk, memory or PID pressure on another node"),
    filters.CORDONED: _Advice("uncordon a node"),
    filters.NOT_SELECTED: _Advice("let its node selector or affinity match more nodes"),
    filters.TAINTED: _Advice("let it tolerate the taints of another node"),
    filters.FAR_FROM_VOLUME: _Advice("move its data to a volume that more nodes can reach"),
    OTHER_PLATFORM: _Advice("run one of its replicas on the other nodes' OS and architecture", False),
    UNMANAGED: _Advice("set managed: true in the group of another node", False),
    UNREPORTED: _Advice("get the other nodes to report, as pressure-extender doctor advises", False),
    JUST_LEFT: _Advice("wait until its workload may return to the node that it has left", False),
    CPU_PRESSURE: _Advice(),
    NO_FREE_MEMORY: _Advice("free some memory on another node"),
    NO_SPARE_CPU: _Advice(),
    WOULD_TURN_HARD: _Advice(),
    f"{filters.SHORT_OF}cpu": _Advice("lower the CPU requests on another node"),
    f"{filters.SHORT_OF}memory": _Advice("lower the memory requests on another node"),
    filters.SHORT_OF: _Advice(),
    filters.PORT_IN_USE: _Advice("run it without a host port"),
    filters.NO_AFFINITY: _Advice("make its pod affinity a preference"),
    filters.ANTI_AFFINITY: _Advice("make the pod anti-affinity a preference"),
    filters.SKEWED: _Advice("set its topology spread to ScheduleAnyway"),
    filters.SKEWED_BY_DEFAULT: _Advice("give it a topology spread of its own, with ScheduleAnyway", False),
    NO_DRIVER: _Advice("install its storage driver on another node", False),
    AT_VOLUME_LIMIT: _Advice(),
    RESERVED: _Advice("wait until the other moved pod has been placed", False),
}


def no_destination(demand: float, refusals: Sequence[Refusal], new_node_fault: str) -> Blocker:
    """Says why no node can take a pod, with the advice for the nodes that came the nearest to it.

    `refusals` are in the order of the checks, so the last is about those nodes. `new_node_fault` is the
    complaint against a new node like the others, or is empty if one would take the pod.
    """
    last = refusals[-1].complaint if refusals else ""
    detail = "the cluster has no other node"
    if refusals:
        detail = f"no other node can take its demand of {demand:.1f} CPUs: {_counted(refusals)}"
    change, or_a_new_node = _advice_for(last)
    only_lacks_room = not change or last.startswith(filters.SHORT_OF)
    if not new_node_fault:
        if last.startswith(filters.TAINTED):  # some have only our taints, which no pod should tolerate
            change = ""
        remedy = ", or ".join(filter(None, [change, ADD_A_NODE if or_a_new_node else ""]))
    elif only_lacks_room:
        detail += f", and even a new one would {_with_a_verb(new_node_fault, _AFTER_WOULD)}"
        remedy = _for_a_new_node(new_node_fault)
    else:
        remedy = change
    return Blocker(Reason.NO_DESTINATION, detail, remedy)


def without_autoscaler(blocker: Blocker, why: str) -> Blocker:
    """Adds why the node that the blocker advises will not come by itself. Other advice stays as it is."""
    advises_a_node = blocker.remedy.endswith(ADD_A_NODE) and _AND_THEN not in blocker.remedy
    return blocker._replace(detail=f"{blocker.detail}, and {why}") if advises_a_node else blocker


def _for_a_new_node(fault: str) -> str:
    """Returns the remedy where the nodes are full, and a new one like them would have this fault."""
    if fault == filters.TOO_SMALL:
        return "add a larger node"
    if fault.startswith(filters.NO_DEVICE):
        return "add a node that has the devices that it requests"
    return _advice_for(fault).change + _AND_THEN + ADD_A_NODE


def _advice_for(complaint: str) -> _Advice:
    return next((advice for words, advice in _ADVICE.items() if complaint.startswith(words)), _Advice())


def _counted(refusals: Sequence[Refusal]) -> str:
    """As in "1 is cordoned and 11 have too little spare CPU". The last refusal is always listed."""
    rare = sorted(refusals[:-1], key=lambda refusal: -refusal.nodes)[_MOST_REFUSALS_LISTED - 1 :]
    listed = [refusal for refusal in refusals if refusal not in rare]
    if rare:
        listed.append(Refusal("ruled out otherwise", sum(refusal.nodes for refusal in rare)))
    *first, final = (
        f"{nodes:,} {_with_a_verb(complaint, _OF_MANY if nodes > 1 else _OF_ONE)}"
        for complaint, nodes in listed
    )
    return f"{', '.join(first)} and {final}" if first else final


def _with_a_verb(complaint: str, verbs: _Verbs) -> str:
    """Turns "with no fresh report" into "have no fresh report", and "cordoned" into "are cordoned"."""
    if complaint == f"{filters.SHORT_OF}pods":
        complaint = "at the limit of pods"
    elif complaint.startswith(filters.SHORT_OF) and complaint != NO_FREE_MEMORY:
        complaint = f"with too little unrequested {complaint.removeprefix(filters.SHORT_OF)}"
    first, _, rest = complaint.partition(" ")
    match first:
        case "with":
            return f"{verbs.have} {rest}"
        case "without":
            return f"{verbs.lack} {rest}"
        case "that":
            return rest
    return f"{verbs.be} {complaint}"
