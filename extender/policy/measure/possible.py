"""Whether a rate can be true. One that cannot is a fault of the counter, and no sign of a full node."""

# A counter and its clock are never read at quite the same moment, so a full node may read as more.
_LEEWAY = 1.5


def is_possible(rate: float, most: float) -> bool:
    """False for NaN too."""
    return 0 <= rate <= _LEEWAY * most
