"""What the scheduler's own config says, where that changes which nodes it accepts."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from extender.policy.config.schema import Section, about


class SchedulerConfig(Section, frozen=True):
    default_spread: Annotated[
        Mapping[str, Annotated[int, Meta(ge=1)]],
        about(
            "If your scheduler has `defaultConstraints` with `DoNotSchedule`, map each `topologyKey` to "
            "its `maxSkew` here."
        ),
    ] = {}
    ignored_resources: Annotated[
        tuple[str, ...],
        about("The extended resources, or groups of them, that the scheduler does not count."),
    ] = ()

    def ignores(self, resource: str) -> bool:
        group, extended, _ = resource.partition("/")
        return bool(extended) and (resource in self.ignored_resources or group in self.ignored_resources)
