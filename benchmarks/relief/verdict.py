"""Whether and when a trial brought relief, by the workloads' own measurements."""

from benchmarks.relief.cases import Workload
from benchmarks.relief.trial import Trial

WINDOW = 30  # seconds of good service that make a relief
_P99_SHARE = 1 / 5
# Halfway between a spinner's lot at 1.3 of a node and all that it needs; the control plane takes a little.
_SERVED_SHARE = 0.85
_LONGEST_SILENCE = 5


def overload_end(trial: Trial) -> float:
    """The first eviction, or the end of the spike or of the watch."""
    ends = [trial.end, *(move.at for move in trial.moves if move.at > trial.onset)]
    if trial.case.peak_lasts:
        ends.append(trial.onset + trial.case.peak_lasts)
    return min(ends)


def relief(trial: Trial) -> float | None:
    """When the first good WINDOW after an eviction began."""
    if not trial.case.target.relieved:
        return None
    first = overload_end(trial)
    starts = (first + second for second in range(int(trial.end - WINDOW - first)))
    return next((start for start in starts if _all_well(trial, start, start + WINDOW)), None)


def misses(trial: Trial) -> list[str]:
    """How the trial falls short of its target, so far."""
    found = _final_misses(trial)
    if found or not trial.case.target.relieved:
        return found
    if (since := relief(trial)) is None:
        return ["no relief"]
    return [] if _all_well(trial, since, trial.end) else ["the relief did not last"]


def is_decided(trial: Trial) -> bool:
    """Watching on would not change the verdict."""
    if trial.case.watch_to_the_end:
        return False
    if _final_misses(trial):
        return trial.end > overload_end(trial) + WINDOW or not trial.moves  # for figures of afterwards
    # Traffic is steady, so once no node is under pressure, nothing more will move.
    return bool(trial.case.target.relieved) and trial.observer.all_normal() and not misses(trial)


def _final_misses(trial: Trial) -> list[str]:
    target, found = trial.case.target, []
    if any(move.at <= trial.onset for move in trial.moves):
        found.append("an eviction during the calm")
    if target.most_evictions is not None and len(trial.moves) > target.most_evictions:
        found.append(f"too many evictions: {len(trial.moves)}")
    found += [f"{name} moved" for name in target.stays if any(each.workload == name for each in trial.moves)]
    if target.within and _is_late(trial, trial.onset + target.within):
        found.append(f"no relief within {target.within:g} s")
    return found


def _is_late(trial: Trial, deadline: float) -> bool:
    if (since := relief(trial)) is not None:
        return since > deadline
    return trial.end > deadline + (WINDOW + 2 if trial.moves else 0)


def _all_well(trial: Trial, start: float, end: float) -> bool:
    watched = (each for each in trial.case.workloads if each.name in trial.case.target.relieved)
    return all(_is_well(trial, each, start, end) for each in watched)


def _is_well(trial: Trial, workload: Workload, start: float, end: float) -> bool:
    service = trial.services[workload.name]
    # An average over the span could hide a bad start, and silence a pod that was not replaced.
    first, last = service.measure(start, start + 2), service.measure(end - _LONGEST_SILENCE, end)
    if not first or not last:
        return False
    spans = (first, service.measure(start, end))
    if workload.spins:
        return all(each.usage >= _SERVED_SHARE * workload.peak for each in spans)
    bound = _P99_SHARE * _worst_p99_of_the_overload(trial)
    return all(each.p99_ms is not None and each.p99_ms <= bound for each in spans)


def _worst_p99_of_the_overload(trial: Trial) -> float:
    """The worst service's: one that the overload spared cannot become five times as fast."""
    end = overload_end(trial)
    measures = (trial.services[name].measure(trial.onset, end) for name in trial.case.target.relieved)
    return max((each.p99_ms or 0.0 for each in measures if each), default=0.0)
