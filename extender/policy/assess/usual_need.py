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
    usage: float = 0.0

    @property
    def ordinary_use(self) -> float | None:
        """What such a pod takes when there is no shortage."""
        return self.siblings if self.earlier is None else self.earlier


class UsualNeed(NamedTuple):
    cpus: float  # 0 if it is not known
    exception: str = ""  # why the pods in the shortages needed more, as a clause with its figures
    remedy: str = ""  # what to do about the exception, in place of a higher request


def usual_need(
    workload: str, sightings: Sequence[Sighting], replicas: int | None, has_past: bool = True
) -> UsualNeed:
    """`replicas` is None if it is not known. Unless it `has_past`, earlier occasions may be missing."""
    peak, occasions = _upper_quartile([sighting.need for sighting in sightings]), _occasions(sightings)
    is_job = workload.split("/")[1] in ("Job", "CronJob")
    hot = _most_at_once([sighting for sighting in sightings if sighting.cause] or sightings)
    hot_ones = f"{plural(hot, 'replica')} needed {about_cpus(peak)}"
    # A cause speaks for the other replicas only if most of them are causes, and none was seen to differ.
    are_most_hot = is_job if replicas is None else 2 * hot > replicas
    speaks_for_all = are_most_hot and all(sighting.siblings is None for sighting in sightings)
    typical = [
        sighting.need if sighting.siblings is None else sighting.siblings
        for sighting in sightings
        if sighting.siblings is not None or speaks_for_all or not sighting.cause
    ]
    if not typical:
        unseen = f"{hot_ones}, and what any others need was not seen"
        return UsualNeed(0.0, unseen, "compare the use of its replicas")
    usual = UsualNeed(cpus := _upper_quartile(typical))
    if cpus < ABOUT * peak:
        uneven = f"{hot_ones} while the others needed {about_cpus(cpus)}"
        usual = UsualNeed(cpus, uneven, "find out why its load is uneven")
    if is_job or len(occasions) >= _OCCASIONS or sum(map(_length, occasions)) >= _LONG_SECONDS:
        return usual
    ordinary = [use for sighting in sightings if (use := sighting.ordinary_use) is not None]
    # A victim was not driving the shortage, so what it got even then is the least that it usually needs.
    floor = median(ordinary or [sighting.usage for sighting in sightings if not sighting.cause] or [0.0])
    if floor >= ABOUT * cpus:
        return usual
    how_often = f"on {plural(len(occasions), 'occasion')}" if has_past else "this time"
    seldom = f"it needed {about_cpus(peak)} {how_often}"
    if ordinary:
        seldom += f", and {about_cpus(floor)} before"
    remedy = "see whether this recurs" if has_past else "see in the record of incidents whether this recurs"
    return UsualNeed(floor, seldom, remedy)


def _most_at_once(sightings: Sequence[Sighting]) -> int:
    """Counts the pods that were in shortages at one time, as a pod that is replaced has another name."""
    most, ongoing = 0, dict[str, float]()  # until when, by pod
    for sighting in sorted(sightings, key=lambda sighting: sighting.start):
        ongoing = {pod: end for pod, end in ongoing.items() if end > sighting.start}
        ongoing[sighting.pod] = max(ongoing.get(sighting.pod, 0.0), sighting.start + sighting.seconds)
        most = max(most, len(ongoing))
    return most


def _upper_quartile(needs: Sequence[float]) -> float:
    """A median would leave the pods short in half of the cases."""
    return sorted(needs)[(len(needs) - 1) * 3 // 4]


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
