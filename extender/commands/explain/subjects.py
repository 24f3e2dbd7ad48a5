"""All that is said of a node, or of a pod."""

from msgspec.structs import replace

from extender.commands.explain import eviction
from extender.commands.explain.departure import Departure
from extender.commands.explain.eviction import Evictions, Situation
from extender.commands.explain.placement import Placement, explain_placement
from extender.policy.cluster.pod import Pod
from extender.policy.state.overview import NodeView, describe_node
from extender.runtime.terminal import Record


class NodeExplained(Record, frozen=True, kw_only=True):
    config: str  # where it came from
    node: NodeView
    taints: list[str]
    serving: bool
    placement: Placement  # of a pod that has no request, no siblings and no constraints
    eviction: Evictions


class PodExplained(Record, frozen=True, kw_only=True):
    config: str
    pod: str
    node: str | None
    workload: str | None
    scheduler: str
    pool: str
    request: float
    limit: float | None
    serving: bool
    placement: Placement
    eviction: Evictions | None
    evicted: Departure | None = None  # this pod, which is still leaving, or an earlier one of its name
    throttled: str | None = None  # which of its containers is held at its own limit


def explain_node(situation: Situation, name: str, origin: str) -> NodeExplained:
    board, now = situation.snapshot.board, situation.now
    state, scope = board.nodes[name], board.config.placement
    newcomer = Pod(
        uid="",
        name="",
        namespace=next((each for each in scope.namespaces if each not in scope.exclude_namespaces), ""),
        scheduler_name=next(iter(scope.scheduler_names), ""),
        labels=scope.labels,
    )
    node = describe_node(state, now, len(state.pods))
    return NodeExplained(
        config=origin,
        node=replace(node, age_seconds=situation.report_ages.get(name, node.age_seconds)),
        taints=[f"{each.key}:{each.effect}" for each in state.node.taints] if state.node else [],
        serving=situation.serving,
        placement=explain_placement(board, newcomer, now),
        eviction=eviction.of_node(situation, name),
    )


def explain_pod(situation: Situation, pod: Pod, origin: str) -> PodExplained:
    board = eviction.board_for_replacement(situation, pod)
    state = board.nodes.get(pod.node)
    held = describe_node(state, situation.now, 0).throttled if state else ()
    return PodExplained(
        throttled=next((each.throttling for each in held if each.name == pod.full_name), None),
        config=origin,
        pod=pod.full_name,
        node=pod.node or None,
        workload=pod.workload or None,
        scheduler=pod.scheduler_name,
        pool=board.pool_of(pod),
        request=pod.cpu_request,
        limit=pod.cpu_limit,
        serving=situation.serving,
        placement=explain_placement(board, pod, situation.now, situation.snapshot.volumes_of(pod)),
        eviction=eviction.of_pod(situation, pod),
    )
