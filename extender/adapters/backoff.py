"""Waiting between retries."""

import random


class Backoff:
    """Exponential, with jitter so that thousands of processes do not return at the same moment."""

    def __init__(self, first: float = 0.5, longest: float = 8.0) -> None:
        self._first = self._next = first
        self._longest = longest

    def next_delay(self, at_least: float = 0.0) -> float:
        asked = min(at_least, self._longest)
        delay = random.uniform(max(self._next / 2, asked), max(self._next, asked * 1.2))
        self._next = min(self._next * 2, self._longest)
        return delay

    def reset(self) -> None:
        self._next = self._first
