"""What `-o json` prints. The terminal and the page are drawn from the same records."""

from datetime import datetime
from typing import NamedTuple

from extender.policy.assess.advice import Change, NoChange
from extender.policy.assess.comparison import Comparison
from extender.policy.assess.episodes import Episode, Room
from extender.policy.assess.gaps import Coverage
from extender.policy.assess.held import Held
from extender.policy.assess.ranking import RankedWorkload, Sufferer, rank_causes, rank_sufferers
from extender.policy.assess.replay import Replay
from extender.policy.assess.roles import PodRole
from extender.policy.assess.series import Grid, NodeHistories, moment
from extender.policy.assess.verdict import Verdict
from extender.present.records import Record


class EpisodeRecord(Record, frozen=True):
    node: str
    start: datetime
    end: datetime
    seconds: float
    start_seen: bool
    end_seen: bool
    unseen_seconds: float
    cpus: float
    busy: float
    waiting: float | None
    nodes_with_room: int
    spare_cpus: float
    examined: bool  # its pods were read
    causes: list[str]
    sufferers: list[str]
    held_at_limit: list[str]
    replay: Replay | None
    most_room_cpus: float  # unused on any one other node
    needed_cpus: float | None  # by the largest pod of its main cause
    caused_by_others: bool  # by pods outside the namespaces that were asked about


class Assessment(Record, frozen=True):
    verdict: Verdict
    source: str
    cluster: str | None  # the kubeconfig's context, or else the API server's URL
    since: datetime
    until: datetime
    episodes: list[EpisodeRecord]
    # With a split, these five are of the time since.
    causes: list[RankedWorkload]
    sufferers: list[Sufferer]
    held_at_limit: list[Held]
    changes: list[Change]
    no_changes: list[NoChange]
    comparison: Comparison | None
    former_causes: list[str]  # those that have caused no episode since the split
    coverage: Coverage
    not_seen: list[str]
    remarks: list[str]  # on what no patch would mend
    namespaces: list[str]


class Examined(NamedTuple):
    grid: Grid
    roles: list[PodRole]
    replay: Replay | None
    outside: float = 0.0  # the CPUs that went to no pod, if they are a cause
    at: float = 0.0  # the moment of the replay
    partial: bool = False  # pods may be missing from `roles`
    other_causes: int | None = None  # pods left out of `roles` for a team; None if nobody's were

    @property
    def is_whole(self) -> bool:
        return bool(self.roles) and not self.partial

    def need_of(self, role: PodRole) -> float:
        """Returns the CPUs that the pod would have used on a node with room."""
        return self.replay.needs.get(role.pod.full_name, role.demand) if self.replay else role.demand


class Analysis(NamedTuple):
    """An assessment, with the readings that its charts need."""

    assessment: Assessment
    scan: NodeHistories
    fine: NodeHistories
    examined: dict[int, Examined]  # by the episode's position


def need_of_main_cause(examined: Examined) -> float | None:
    """Returns the CPUs that its largest pod needed."""
    outside = [(examined.outside, max(role.seconds for role in examined.roles))] if examined.outside else []
    main = [cause.workload for cause in rank_causes([examined.roles], outside)[:1]]
    pods = (role for role in examined.roles if role.cause and role.pod.workload in main)
    return max(map(examined.need_of, pods), default=None)


def episode_record(episode: Episode, room: Room, examined: Examined | None) -> EpisodeRecord:
    roles = examined.roles if examined else []
    outside = [(examined.outside, episode.seconds)] if examined and examined.outside else []
    causes = [cause.workload for cause in rank_causes([roles], outside)]
    replay = examined.replay if examined else None
    return EpisodeRecord(
        node=episode.node,
        start=moment(episode.start),
        end=moment(episode.end),
        seconds=episode.seconds,
        start_seen=episode.start_seen,
        end_seen=episode.end_seen,
        unseen_seconds=episode.unseen,
        cpus=episode.cpus,
        busy=episode.busy,
        waiting=episode.waiting,
        nodes_with_room=room.nodes,
        spare_cpus=room.cpus,
        examined=bool(roles or (examined and examined.other_causes is not None)),
        causes=causes,
        sufferers=[sufferer.workload for sufferer in rank_sufferers([roles])],
        held_at_limit=sorted({role.pod.workload for role in roles if role.held}),
        replay=replay,
        most_room_cpus=room.most,
        needed_cpus=need_of_main_cause(examined) if examined and not examined.other_causes else None,
        caused_by_others=bool(examined and examined.other_causes),
    )
