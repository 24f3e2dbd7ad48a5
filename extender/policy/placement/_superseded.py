"""Members that programs may call and the product does not, as thin layers over their successors."""

from abc import ABC, abstractmethod
from typing import Self

from extender.policy.config import Config
from extender.policy.config.load import LoadConfig
from extender.policy.config.placement import PlacementConfig


class SupersededNodeState(ABC):
    @abstractmethod
    def copy(self) -> Self: ...

    @abstractmethod
    def resolve(self, config: Config) -> None: ...

    def judged_by(self, config: LoadConfig) -> Self:
        """A copy, for functions that take a config of their own."""
        copied = self.copy()
        copied.resolve(Config(load=config))
        return copied

    def adopt_report(self, lower_bound_ratio: float, hysteresis: float) -> None:
        upper = max(lower_bound_ratio, LoadConfig().upper_bound_ratio)
        load = LoadConfig(lower_bound_ratio=lower_bound_ratio, upper_bound_ratio=upper)
        self.resolve(Config(load=load, placement=PlacementConfig(hysteresis=hysteresis)))
