"""The building blocks of the config's sections."""

from collections.abc import Mapping

from msgspec import Meta, Struct

# A label's value, or several.
AnyOf = str | tuple[str, ...]


class Section(Struct, frozen=True, rename="camel"):
    """A YAML mapping. Rules across keys raise ValueError from `__post_init__`, naming the keys."""

    def implied_by(self, written: Mapping[str, object]) -> dict[str, object]:
        """The defaults that differ in a file that has these values."""
        return {}


def about(description: str) -> Meta:
    return Meta(description=description)


def between(least: float, most: float, description: str) -> Meta:
    return Meta(ge=least, le=most, description=description)


def duration(least: float, most: float, description: str) -> Meta:
    """Written as `90s` or `1m30s`, held in seconds."""
    return Meta(ge=least, le=most, description=description, extra={"duration": True})
