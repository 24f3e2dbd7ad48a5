"""`--namespace`: what concerns a team. It is narrowed only after the diagnosis, which needs every pod."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from extender.commands.assess.records import EpisodeRecord, Examined
from extender.policy.patterns import is_chosen
from extender.policy.words import duration, plural


class Team(NamedTuple):
    namespaces: Sequence[str] = ()  # patterns; none is everybody

    def owns(self, name: str) -> bool:
        """Whether a workload or a pod, given by its full name, is in the team's namespaces."""
        return is_chosen(name.partition("/")[0], self.namespaces)

    def share_of(self, examined: Examined) -> Examined:
        """Leaves out the pods of other teams."""
        if not (self.namespaces and examined.roles):
            return examined
        if replay := examined.replay:
            first = replay.preparation
            replay = replace(
                replay,
                moves=[move for move in replay.moves if self.owns(move.pod)],
                boosts=[boost for boost in replay.boosts if self.owns(boost.pod)],
                preparation=first if first and self.owns(first.pod) else None,
                blockers=[
                    blocker for blocker in replay.blockers if not blocker.pod or self.owns(blocker.pod)
                ],
                other_actions=len({step.pod for step in replay.steps if not self.owns(step.pod)}),
                needs={pod: cpus for pod, cpus in replay.needs.items() if self.owns(pod)},
            )
        own = [role for role in examined.roles if self.owns(role.pod.workload)]
        others = sum(role.cause for role in examined.roles) - sum(role.cause for role in own)
        outside = examined.outside if any(role.victim for role in own) else 0.0
        return examined._replace(roles=own, replay=replay, outside=outside, other_causes=others)

    def part_in(
        self, episodes: Sequence[EpisodeRecord], seen: Sequence[Examined], split: float | None
    ) -> str:
        """Returns the sentence that begins the verdict. `seen` has the examined episodes, with all pods."""
        caused = [episode for episode in episodes if any(map(self.owns, episode.causes))]
        suffered = [episode for episode in episodes if episode.sufferers]
        where, since = ", ".join(self.namespaces), " since the split" if split else ""
        found = (
            f"Workloads of {where} were a cause in {_sum(caused)}, and suffered in {_sum(suffered)}{since}"
        )
        if not any(self.owns(role.pod.workload) for examined in seen for role in examined.roles):
            found = f"No pod of {where} was seen on a node that ran short{since}"
        if unread := len(episodes) - sum(examined.is_whole for examined in seen):
            found += f", but not all pods of {plural(unread, 'episode')} could be seen"
        return f"{found}."


def _sum(episodes: Sequence[EpisodeRecord]) -> str:
    if not episodes:
        return "no episode"
    return f"{plural(len(episodes), 'episode')} ({duration(sum(episode.seconds for episode in episodes))})"
