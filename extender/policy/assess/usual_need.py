"""What a workload's replicas usually need, from the shortages in which its pods had a part.

A request applies to every replica at all times, so one hot replica or one bad day must not set it.
"""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from extender.policy.diagnose.consumption import ABOUT
from extender.policy.words import about_cpus, plural

# Shortages that are closer together than this are one occasion.
_APART_SECONDS = 3600.0
# A need recurs once it has shown on this many occasions, or for this long in all.
_OCCASIONS, _LONG_SECONDS = 3, 6 * 3600.0


class Sighting(NamedTuple):
    """One pod in one shortage. The figures are CPUs."""

    pod: str
    cause: bool
    need: float
    earlier: float | None = None  # what it used before the shortage
    siblings: float | None = None  # what the other replicas used, of those that were served
    start: float = 0.0
    seconds: float = 0.0


class UsualNeed(NamedTuple):
    cpus: float  # 0 if it is not known
    peak: float  # what the pods in the shortages needed
    exception: str = ""  # why that is not what is usual, as a clause with its figures
    remedy: str = ""  # what to do about the exception, in place of a higher request


def usual_need(workload: str, sightings: Sequence[Sighting], replicas: int | None) -> UsualNeed:
    """`replicas` is None if it is not known."""
    peak, occasions = _upper_quartile([sighting.need for sighting in sightings]), _occasions(sightings)
    cpus = _upper_quartile([seen.need if seen.siblings is None else seen.siblings for seen in sightings])
    most_pods = max(len({sighting.pod for sighting in occasion}) for occasion in occasions)
    hot = f"{plural(most_pods, 'replica')} needed {about_cpus(peak)}"
    uneven = "find out why its load is uneven"
    # The shards of a StatefulSet are never compared, as each has work of its own.
    are_few = "/StatefulSet/" in workload if replicas is None else 2 * most_pods <= replicas
    if are_few and all(sighting.cause and sighting.siblings is None for sighting in sightings):
        unseen = f"{hot}, and what the others need was not seen"
        return UsualNeed(0.0, peak, unseen, "compare the use of its replicas")
    usual = UsualNeed(cpus, peak)
    if cpus < ABOUT * peak:
        usual = UsualNeed(cpus, peak, f"{hot} while the others needed {about_cpus(cpus)}", uneven)
    if len(occasions) >= _OCCASIONS or sum(map(_length, occasions)) >= _LONG_SECONDS:
        return usual
    ordinary = [use for sighting in sightings if (use := _ordinary_use(workload, sighting)) is not None]
    if ordinary and median(ordinary) >= ABOUT * cpus:
        return usual
    seldom = f"it needed {about_cpus(peak)} on {plural(len(occasions), 'occasion')}"
    if ordinary:
        seldom += f", and {about_cpus(median(ordinary))} before"
    return UsualNeed(median(ordinary or [0.0]), peak, seldom, "see whether this recurs")


def _upper_quartile(needs: Sequence[float]) -> float:
    """A median would leave the pods short in half of the cases."""
    return sorted(needs)[(len(needs) - 1) * 3 // 4]


def _ordinary_use(workload: str, sighting: Sighting) -> float | None:
    """Returns what the pod takes when there is no shortage. A run of a job has no such time."""
    if workload.split("/")[1] in ("Job", "CronJob"):
        return sighting.need
    known = (sighting.earlier, sighting.siblings, None if sighting.cause else sighting.need)
    return next((cpus for cpus in known if cpus is not None), None)


def _occasions(sightings: Sequence[Sighting]) -> list[list[Sighting]]:
    occasions: list[list[Sighting]] = []
    end = 0.0
    for sighting in sorted(sightings, key=lambda sighting: sighting.start):
        if not occasions or sighting.start - end >= _APART_SECONDS:
            occasions.append([])
        occasions[-1].append(sighting)
        end = max(end, sighting.start + sighting.seconds)
    return occasions


def _length(occasion: Sequence[Sighting]) -> float:
    return max(sighting.start + sighting.seconds for sighting in occasion) - occasion[0].start
