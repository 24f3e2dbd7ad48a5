"""Reading the pods of one episode, and the cluster around it."""

from collections.abc import Mapping
from functools import cache

from extender.adapters.history.store import History
from extender.commands.assess.reads import OptionalReads
from extender.commands.assess.records import Examined
from extender.policy.assess.episodes import Episode
from extender.policy.assess.hpa import Hpa
from extender.policy.assess.replay import ReplayInput, decision_time, replay
from extender.policy.assess.roles import pod_grid, roles_in, served_use
from extender.policy.assess.series import NodeFacts, NodeHistories, mean
from extender.policy.config import Config

# A pod well within its request is neither moved nor starved, so its siblings need not be read.
_NEAR_REQUEST = 0.5


class Examiner:
    def __init__(
        self, history: History, reads: OptionalReads, scan: NodeHistories, fine: NodeHistories, config: Config
    ) -> None:
        self._history, self._reads, self._config = history, reads, config
        self._scan, self._fine = scan, fine
        self.facts_at = cache(self._facts_at)

    def examine(self, episode: Episode, autoscalers: Mapping[str, Hpa]) -> Examined:
        history, read, grid = self._history, self._reads.read, pod_grid(episode, self._fine.grid)
        partial_before = history.partial_replies
        pods = read("The pods of some episodes", lambda: history.pods_on(episode.node, grid)) or []
        partial = history.partial_replies > partial_before
        now = decision_time(episode, self._fine, grid, pods)
        if not pods:
            return Examined(grid, [], None, at=now)
        workloads = {
            pod.workload
            for pod in pods
            if pod.owner
            and pod.owner.kind != "DaemonSet"
            and (mean(pod.usage) or 0) > _NEAR_REQUEST * pod.request
        }
        replicas = read("The other replicas of some pods", lambda: history.pods_of(workloads, now))
        siblings = [pod for pod in replicas or () if pod.node != episode.node]
        roles, outside = roles_in(episode, grid, pods, served_use(siblings, self._scan, now))
        if partial:  # what a missing pod used would look like processes outside pods
            return Examined(grid, roles, None, at=now, partial=True)
        if (
            replicas is None
            or (facts := self.facts_at(now)) is None
            or not any(pod.described for pod in pods)
        ):
            return Examined(grid, roles, None, outside, now)
        past = ReplayInput(episode, now, self._scan, self._fine, grid, pods, siblings, facts, autoscalers)
        return Examined(grid, roles, replay(past, self._config), outside, now)

    def _facts_at(self, time: float) -> dict[str, NodeFacts] | None:
        return self._reads.read("The nodes' taints and requests", lambda: self._history.node_facts(time))
