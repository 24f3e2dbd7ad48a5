"""The sources that need no agent."""

from extender.policy.config.schema import Section


class CollectConfig(Section, frozen=True):
    pass
