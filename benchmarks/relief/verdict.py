"""Whether and when a trial brought relief, by the workloads' own measurements."""

from collections import Counter
from itertools import takewhile

from benchmarks.relief.cases import Workload
from benchmarks.relief.trial import Trial

WINDOW = 30  # seconds of good service that make a relief
_P99_SHARE = 1 / 5
# Halfway between a spinner's lot at 1.3 of a node and all that it needs; the control plane takes a little.
_SERVED_SHARE = 0.85
_LONGEST_SILENCE = 5
_NOT_PUT_BACK = "the request was not put back after the peak"


def overload_end(trial: Trial) -> float:
    """The first action, or the end of the peak or of the watch."""
    return min([trial.peak_end, *(at for at in trial.actions if at > trial.onset)])


def relief(trial: Trial) -> float | None:
    """When the first good WINDOW after an action began. The end of the peak is no relief."""
    if not trial.case.target.relieved:
        return None
    first = overload_end(trial)
    starts = (first + second for second in range(int(trial.peak_end - WINDOW - first)))
    return next((start for start in starts if _all_well(trial, start, start + WINDOW)), None)


def ready_again(trial: Trial) -> float | None:
    """Since when all replicas have been Ready, after a probe failed. It may yet be a flap."""
    if not trial.observer.failed_probes:
        return None
    good = takewhile(lambda look: _all_ready(trial, look[1]), reversed(trial.observer.ready))
    return min((at for at, _ in good), default=None)


def put_back(trial: Trial) -> float | None:
    """When the kubelet had restored every request that was changed."""
    resizes = trial.observer.resizes
    original = {each.workload: each.before for each in reversed(resizes)}
    last = {each.workload: each for each in resizes}.values()
    if resizes and all(each.applied_at and each.after == original[each.workload] for each in last):
        return max(each.applied_at for each in last)
    return None


def misses(trial: Trial) -> list[str]:
    """How the trial falls short of its target, so far."""
    found = _final_misses(trial)
    if found or not trial.case.target.relieved:
        return found
    if (since := relief(trial)) is None:
        return ["no relief"]
    if not _all_well(trial, since, trial.peak_end):
        return ["the relief did not last"]
    if trial.case.target.in_place and (put_back(trial) or 0) <= trial.peak_end:
        return [_NOT_PUT_BACK]
    return []


def is_decided(trial: Trial) -> bool:
    """Watching on would not change the verdict."""
    if trial.case.watch_to_the_end:
        return False
    if _final_misses(trial):
        return trial.end > overload_end(trial) + WINDOW or not trial.actions  # for figures of afterwards
    if trial.case.target.in_place:  # once the peak is over, only the request can still change
        return trial.end > trial.peak_end and misses(trial) != [_NOT_PUT_BACK]
    if trial.case.target.ready_again:  # the cause stays, and so does the pressure
        return not misses(trial)
    # Traffic is steady, so once no node is under pressure, nothing more will move.
    return bool(trial.case.target.relieved) and trial.observer.all_normal() and not misses(trial)


def _final_misses(trial: Trial) -> list[str]:
    target, found = trial.case.target, []
    if any(move.at <= trial.onset for move in trial.moves):
        found.append("a move during the calm")
    if target.most_evictions is not None and len(trial.moves) > target.most_evictions:
        found.append(f"too many moves: {len(trial.moves)}")
    if target.most_evictions == 0 and trial.observer.rollouts:
        found.append("a rollout")
    if target.in_place and trial.observer.restarts:
        found.append("a container restarted")
    if target.always_an_endpoint and (lost := _without_an_endpoint(trial)):
        found.append(f"{lost} requests found no endpoint")
    if target.ready_again and trial.moves and not trial.observer.failed_probes:
        found.append("a move before any probe failed, so the case shows nothing")
    found += [f"{name} moved" for name in target.stays if any(each.workload == name for each in trial.moves)]
    if target.within and _is_late(trial, trial.onset + target.within):
        found.append(f"no relief within {target.within:g} s")
    return found


def _without_an_endpoint(trial: Trial) -> int:
    return sum(each.no_endpoint for service in trial.services.values() for each in service.reports())


def _all_ready(trial: Trial, ready: Counter[str]) -> bool:
    return all(ready[each.name] >= each.replicas for each in trial.case.workloads)


def _is_late(trial: Trial, deadline: float) -> bool:
    if (since := relief(trial)) is not None:
        return since > deadline
    return trial.end > deadline + (WINDOW + 2 if trial.actions else 0)


def _all_well(trial: Trial, start: float, end: float) -> bool:
    looks = (ready for at, ready in trial.observer.ready if start <= at <= end)
    if trial.case.target.ready_again and not all(_all_ready(trial, each) for each in looks):
        return False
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
