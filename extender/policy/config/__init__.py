"""The config: one file for each group of keys, with its defaults, its ranges and its documentation."""

from typing import Annotated

from extender.policy.config.collect import CollectConfig
from extender.policy.config.eviction import EvictionConfig
from extender.policy.config.groups import ModeName, NodeGroup
from extender.policy.config.incidents import IncidentsConfig
from extender.policy.config.load import LoadConfig
from extender.policy.config.placement import PlacementConfig, ScoringConfig
from extender.policy.config.scheduler import SchedulerConfig
from extender.policy.config.schema import Section, about


class Config(Section, frozen=True):
    load: LoadConfig = LoadConfig()
    scoring: ScoringConfig = ScoringConfig()
    placement: PlacementConfig = PlacementConfig()
    eviction: EvictionConfig = EvictionConfig()
    collect: CollectConfig = CollectConfig()
    scheduler: SchedulerConfig = SchedulerConfig()
    mode: (
        Annotated[
            ModeName,
            about(
                "`observe` only measures, `shadow` logs what steering would do, `steer` steers and taints, "
                "and `evict` also evicts."
            ),
        ]
        | None
    ) = None
    node_groups: Annotated[
        tuple[NodeGroup, ...], about("Sets of nodes with settings of their own. The first match wins.")
    ] = ()
    incidents: IncidentsConfig = IncidentsConfig()
