"""The first lines of `explain`: what is the matter, what we do about it, and the thing to do."""

from collections.abc import Sequence

from extender.commands.explain.eviction import Situation, decide
from extender.policy.cluster.pod import Pod
from extender.policy.diagnose.shares import Share, cause_workloads
from extender.policy.eviction.main_obstacle import main_obstacle
from extender.policy.eviction.plans import NodePlan
from extender.policy.incidents import answers
from extender.policy.incidents.record import Incident, Party, step_of
from extender.policy.incidents.scene import scene_of
from extender.policy.words import age


def of_node(situation: Situation, name: str) -> list[str]:
    """Empty if it is not short of CPU."""
    plan = decide(situation, name)
    scene = scene_of(situation.snapshot.board.nodes[name], situation.now)
    if plan is None or not (scene or plan.pool.level == "Hard"):
        return []
    shares = [each.share for each in plan.candidates if each.share]
    starved = answers.ANYONE.named(each.pod.full_name for each in shares if each.suffers)
    trouble = f"Short of CPU: {starved}." if starved else "It is overloaded."
    blame = answers.blame("", cause_workloads(shares, plan.outside))
    ours, to_do = _our_part(situation, plan)
    return [f"{trouble} {blame} {ours}", *([f"To do: {to_do}."] if to_do else [])]


def of_trouble(situation: Situation, pod: Pod) -> list[str]:
    """Empty unless it starves, or makes others starve."""
    state = situation.snapshot.board.nodes.get(pod.node)
    scene = scene_of(state, situation.now) if state else None
    share = next((each for each in scene.shares if each.pod.uid == pod.uid), None) if scene else None
    if not (scene and share and (share.starved or share.cause) and (plan := decide(situation, pod.node))):
        return []
    causes = cause_workloads(scene.shares, scene.outside)
    ours, lift = _our_part(situation, plan)
    own = answers.while_starving(share, causes, plan.pool.size)
    blame = f"{answers.blame(pod.workload_name, causes)} " if share.starved else ""
    to_do = f"To do: {own}." + (f" For us to act, {lift}." if lift else "")
    return [f"Pod {pod.full_name} {_plight(share)}.", blame + ours, to_do]


def of_the_past(subject: str, workload: str, incident: Incident, now: float) -> list[str]:
    causes = [each.workload for each in incident.causes]
    starved, caused = (_party(each, workload) for each in (incident.sufferers, incident.causes))
    when = f"on {incident.node} {age(now - incident.start.timestamp())} ago"
    if starved:
        figures = answers.past_shortage(starved)
        first = f"{subject} was short of CPU {when}, for {age(starved.seconds)}: {figures}."
        second = f"{answers.blame(workload, causes)} {answers.our_part(incident)}"
    else:
        first = f"{subject} {'caused' if caused else 'was moved in'} an overload {when}."
        second = answers.our_part(incident)
    party = caused or starved
    to_do = [f"To do: {answers.after_an_incident(party, incident)}."] if party else []
    return [first, second, *to_do]


def _party(parties: Sequence[Party], workload: str) -> Party | None:
    return next((each for each in parties if each.workload == workload), None)


def _plight(share: Share) -> str:
    if share.starved:
        return f"is short of CPU on {share.pod.node}: {answers.shortage(share)}"
    return (
        f"starves others on {share.pod.node}: it uses {share.taken:.2f} CPUs and requests {share.request:g}"
    )


def _our_part(situation: Situation, plan: NodePlan) -> tuple[str, str]:
    """And what would lift the obstacle."""
    obstacle, running = main_obstacle(plan), situation.evictor == "enforcing"
    parts = []
    if plan.steps:
        planned = answers.deeds([step_of(intent) for _, intent in plan.steps], tense=str)
        parts.append(f"We {'will' if running else 'would'} {planned}.")
    if obstacle:
        parts.append(answers.hindrance(obstacle))
    idle = "" if running else "set mode: evict, as no evict process is enforcing"
    return " ".join(parts), obstacle.remedy if obstacle else idle
