"""The Event of an action. The log has the same action with all of its evidence."""

from extender.policy.diagnose.shares import cause_workloads
from extender.policy.eviction.ledger import Action, Boost, Intent
from extender.policy.eviction.plans import Candidate, NodePlan
from extender.policy.eviction.wording import raises
from extender.policy.incidents import answers
from extender.policy.incidents.needs import Need
from extender.policy.incidents.record import step_of


def of_action(plan: NodePlan, victim: Candidate, intent: Intent, audience: answers.Audience) -> str:
    """It follows a verb."""
    causes = cause_workloads((each.share for each in plan.candidates if each.share), plan.outside)
    pod = victim.pod.full_name
    if isinstance(intent, Boost):
        return (
            f"{pod} on {plan.node}: {raises(intent)}, for as long as it would be short of CPU there. "
            f"{answers.blame(intent.workload, causes, audience)}"
        )
    step = step_of(intent)
    stays = " It stays until its new pod is Ready." if intent.action == Action.SURGE else ""
    room = f" {intent.destination} has room for it." if intent.destination else ""
    waits = " No node has room for it, so the autoscaler must add one." if intent.scale_up else ""
    return (
        f"{pod} from {plan.node}, which was short of CPU. {answers.why_moved(step, causes, audience)} "
        f"To do: {Need.of_step(step).to_do(causes, plan.pool.size)}.{room}{waits}{stays}"
    )
