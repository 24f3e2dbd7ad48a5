"""One fault after another, in random order and at random moments."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from signal import SIGKILL, SIGSTOP, SIGTERM

from tests.support import faults
from tests.support.stack import Stack

Fault = Callable[[Stack], AbstractContextManager[None]]


def _on_leader(fault: Callable[..., AbstractContextManager[None]], *arguments: object) -> Fault:
    return lambda stack: fault(stack, stack.leader(), *arguments)


# Each with the most seconds that it lasts.
LETHAL: dict[str, tuple[Fault, float]] = {
    **{f"{each.name} to the leader": (_on_leader(faults.signalled, each), 5) for each in (SIGKILL, SIGTERM)},
    **{
        f"{each.name} to {name}": (partial(faults.signalled, name=name, number=each), 5)
        for each in (SIGKILL, SIGTERM)
        for name in ("serve", "agent", "collect")
    },
    **{
        f"{each.name} to serve's worker": (partial(faults.worker_signalled, number=each), 5)
        for each in (SIGKILL, SIGTERM, SIGSTOP)
    },
}
SURVIVABLE: dict[str, tuple[Fault, float]] = {
    "API server killed": (faults.api_server_killed, 15),
    "slow": (partial(faults.slow, seconds=1.0), 40),
    "429": (faults.throttled, 30),
    "black hole": (faults.black_holed, 30),
    "watches stalled": (faults.watches_stalled, 50),
    "410": (faults.watches_expired, 15),
    "tokens revoked": (faults.tokens_revoked, 35),
    "CRD deleted": (faults.crd_deleted, 15),
    "leader frozen": (_on_leader(faults.frozen), 40),
    **{f"{name} frozen": (partial(faults.frozen, name=name), 15) for name in ("serve", "agent", "collect")},
}


def inject(stack: Stack, deck: dict[str, tuple[Fault, float]], seconds: float, chance: random.Random) -> int:
    """How many there were. None repeats until all have had their turn."""
    end, count = time.monotonic() + seconds, 0
    for name in _shuffled_forever(list(deck), chance):
        fault, longest = deck[name]
        lasting = chance.uniform(longest / 2, longest)
        calm = chance.uniform(longest / 2, longest) + 5
        if time.monotonic() + lasting > end:
            break
        print(f"{time.strftime('%X')}  {name} for {lasting:.0f}s", flush=True)
        with fault(stack):
            time.sleep(lasting)
        count += 1
        stack.wait_until_ready()
        time.sleep(max(0.0, min(calm, end - time.monotonic())))
    time.sleep(max(0.0, end - time.monotonic()))
    return count


def _shuffled_forever(names: list[str], chance: random.Random) -> Iterator[str]:
    while True:
        yield from chance.sample(names, len(names))
