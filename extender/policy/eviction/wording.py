"""Plans and outcomes in words, the same in Events and logs."""

from collections import Counter

from extender.policy.eviction.ledger import BackOff, Eviction, State
from extender.policy.eviction.plans import Candidate, NodePlan

_MOST_NAMED = 5
_OUTCOMES = {
    State.HELPED: "the node cooled and the replacement is ready",
    State.NOT_COOLED: "the node did not cool",
    State.NOT_REPLACED: "the replacement did not become ready",
    State.STRANDED: "the replacement has stayed pending, so evictions with no destination are halted",
    State.UNVERIFIED: "the node stopped reporting, so the outcome is unknown",
}


def readings(plan: NodePlan) -> str:
    pool = plan.pool
    return (
        f"pool {pool.name} is {pool.level} with load {pool.load:.1f} on {pool.size:g} CPUs, "
        f"against a hard bound of {plan.hard_bound:.1f} that {pool.hard_over_ratio:.0%} of its samples exceed"
    )


def why_evicted(plan: NodePlan, victim: Candidate) -> str:
    if to := victim.destination:
        where = f"{to.node} has room for it (load {to.projected:.1f} of admitBound {to.admit_bound:.1f})"
    elif victim.intent and victim.intent.scale_up:
        where = "no node has room for it, so the autoscaler must add one"
    else:
        where = "requireDestination is off"
    text = (
        f"{victim.pod.full_name} from {plan.node}: {readings(plan)}; "
        f"the pod has load {victim.load:.1f} and requests {victim.pod.cpu_request:g} CPUs; {where}"
    )
    earlier = plan.candidates[: plan.candidates.index(victim)]
    passed_over = _blocked([each for each in earlier if each.blockers and not each.innocent])
    return f"{text}. Passed over: {'; '.join(passed_over)}" if passed_over else text


def why_not(plan: NodePlan) -> str:
    blocked = sorted((each for each in plan.candidates if each.blockers), key=lambda each: each.innocent)
    causes = [*map(str, plan.blockers), *_blocked(blocked)]
    return f"Evicting nothing from {plan.node}: {readings(plan)}. Blocked by: {'; '.join(causes)}"


def outcome(eviction: Eviction, back_off: BackOff | None, now: float) -> str:
    pod = f"{eviction.namespace}/{eviction.name}"
    text = f"After evicting {pod} from {eviction.node}, {_OUTCOMES[eviction.state]}"
    if back_off and back_off.until > now:
        text += f"; {eviction.workload} is spared for {back_off.until - now:.0f}s"
    return text


def _blocked(candidates: list[Candidate]) -> list[str]:
    parts = [
        f"{each.pod.full_name} (load {each.load:.1f}): {', '.join(map(str, each.blockers))}"
        for each in candidates[:_MOST_NAMED]
    ]
    if rest := candidates[_MOST_NAMED:]:
        tally = Counter(blocker.reason for each in rest for blocker in each.blockers)
        parts.append(
            f"{len(rest)} more pods: {', '.join(f'{count} {reason}' for reason, count in tally.items())}"
        )
    return parts
