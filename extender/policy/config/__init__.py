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
                "How far we may go. `observe` only measures, `shadow` also logs how it would steer, `steer` "
                "steers new pods, and `evict` also takes the actions. Null means `evict`. With the chart, "
                "set the value `mode` instead, which defaults to `observe`."
            ),
        ]
        | None
    ) = None
    node_groups: Annotated[
        tuple[NodeGroup, ...],
        about("Sets of nodes with settings of their own. A node is in the first that matches it."),
    ] = ()
    incidents: IncidentsConfig = IncidentsConfig()
