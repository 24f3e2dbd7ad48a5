"""Of the board and its nodes."""

from collections.abc import Mapping

from extender.policy.config import Config
from extender.policy.config.load import LoadConfig
from extender.policy.config.placement import PlacementConfig
from extender.policy.state.board import LoadBoard
from extender.policy.state.node_state import NodeState
from extender.policy.state.overview import NodeView, describe_node


def judged_by(self: NodeState, config: LoadConfig) -> NodeState:
    """A copy, for functions that take a config of their own."""
    copied = self.copy()
    copied.resolve(Config(load=config))
    return copied


def adopt_report(self: NodeState, lower_bound_ratio: float, hysteresis: float) -> None:
    upper = max(lower_bound_ratio, LoadConfig().upper_bound_ratio)
    load = LoadConfig(lower_bound_ratio=lower_bound_ratio, upper_bound_ratio=upper)
    self.resolve(Config(load=load, placement=PlacementConfig(hysteresis=hysteresis)))


def view_node(state: NodeState, config: LoadConfig, now: float, most_pods: int) -> NodeView:
    return describe_node(judged_by(state, config), now, most_pods)


def _steer_away(self: LoadBoard, sources: Mapping[str, Mapping[str, float]]) -> None:
    self.follow(self.moves._replace(evicted_from=sources))


evicted_from = property(lambda self: self.moves.evicted_from, _steer_away)
