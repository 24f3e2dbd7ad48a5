"""Which settings hold on a node: its node group's, or else the file's own."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.config import Config
from extender.policy.config.choices import mistyped_in
from extender.policy.config.groups import NodeGroup

# No agent runs on these, and their readings say nothing of contention.
_FOREIGN_LABELS = {
    ("kubernetes.io/os", "windows"),
    ("type", "virtual-kubelet"),
    ("eks.amazonaws.com/compute-type", "fargate"),
    ("liqo.io/type", "virtual-node"),
}


class Mode(IntEnum):
    """Each does all that those before it do."""

    UNMANAGED = 0
    OBSERVE = 1
    SHADOW = 2
    STEER = 3
    EVICT = 4

    @property
    def text(self) -> str:
        return self.name.lower()


class Rules(NamedTuple):
    config: Config
    mode: Mode = Mode.EVICT
    group: str = ""  # empty if no entry matches

    @property
    def placing(self) -> Mode:
        """The mode as far as placement goes."""
        return min(self.mode, Mode.SHADOW if self.config.placement.shadow else Mode.STEER)


class Grouping:
    def __init__(self, config: Config) -> None:
        self.ungrouped = Rules(config, _mode(config.mode))
        self._groups = [(group, _rules(group, config)) for group in config.node_groups]
        self.every = [self.ungrouped, *(rules for _, rules in self._groups)]
        # Placement answers for the nodes of this mode, and takes no side about the others.
        self.placing = max(rules.placing for rules in self.every)
        self.mistyped = mistyped_in(config)
        self.shadows = any(rules.placing == Mode.SHADOW for rules in self.every)

    @property
    def steers(self) -> bool:
        """Whether any of placement's answers reach the scheduler."""
        return self.placing == Mode.STEER

    @property
    def chooses_by_namespace_labels(self) -> bool:
        scopes = (rules.config.eviction.scope for rules in self.every)
        return any(each.namespace_labels or each.exclude_namespace_labels for each in scopes)

    def rules_for(self, labels: Mapping[str, str]) -> Rules:
        for group, rules in self._groups:
            if group.selector.items() <= labels.items():
                return rules if group.managed else _unless_foreign(rules, labels)
        return _unless_foreign(self.ungrouped, labels)


def _mode(name: str | None) -> Mode:
    return Mode[name.upper()] if name else Mode.EVICT


def _rules(group: NodeGroup, config: Config) -> Rules:
    # The top-level key is the switch for the whole cluster.
    eviction = replace(group.eviction, enabled=group.eviction.enabled and config.eviction.enabled)
    own = replace(config, load=group.load, placement=group.placement, eviction=eviction)
    return Rules(
        own, Mode.UNMANAGED if group.managed is False else _mode(group.mode or config.mode), group.name
    )


def _unless_foreign(rules: Rules, labels: Mapping[str, str]) -> Rules:
    foreign = any(labels.get(key) == value for key, value in _FOREIGN_LABELS)
    return rules._replace(mode=Mode.UNMANAGED) if foreign else rules
