"""The rows of the benchmark, by their keys in the JSON line."""

from benchmarks.placement.scenario import USES, Setting, World

MAIN = "requests_4x"
LARGE, TWO_DAYS = "200_nodes", "two_days"
WORLDS = {
    MAIN: World(),
    "requests_2x": World(missizing=2),
    "requests_1_5x": World(missizing=1.5),
    "no_runaways": World(runaways=False),
    LARGE: World(scale=2),
    TWO_DAYS: World(runaways=False, scale=0.3, two_days=True),
}
# Over a whole day, use rises well above its mean.
_DAILY_USES = (0.6, 0.7)


def setting(key: str, seed: int, nodes: int = 100, minutes: int = 45) -> Setting:
    return Setting(use_of(seed, key), seed, nodes, minutes, WORLDS[key])


def use_of(seed: int, key: str = MAIN) -> float:
    """The levels take turns, since our own code is far slower to simulate than a peer's formula."""
    uses = sorted(_DAILY_USES if key == TWO_DAYS else USES, reverse=True)
    return uses[seed % len(uses)]
