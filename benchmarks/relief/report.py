"""A trial's figures, and how they are printed."""

import statistics
from collections.abc import Iterator
from datetime import datetime

from benchmarks.relief import verdict
from benchmarks.relief.observer import Sighting
from benchmarks.relief.trial import Trial
from tests.support.service import HttpService, Measure
from tests.support.two_nodes import FIRST

_PHASES = ("calm", "overload", "after")
_UNSERVED = (
    "of {requests} requests, {no_endpoint} found no endpoint, {failed} failed, {dropped} were shed (503)"
)


def figures(trial: Trial) -> dict:
    """Times are seconds from the onset."""
    relief, misses, spans = verdict.relief(trial), verdict.misses(trial), _spans(trial)
    cut_short = trial.watched < trial.case.watch and not verdict.is_decided(trial)
    return {
        "workloads": {
            name: {phase: _rounded(service.measure(*span)) for phase, span in spans.items()}
            for name, service in trial.services.items()
        },
        "moves": [
            {
                "workload": move.workload,
                "from": move.source,
                "to": move.destination,
                "seconds": round(move.at - trial.onset),
            }
            for move in trial.moves
        ],
        **_sightings(trial),
        "unserved": {
            name: _unserved(service)
            for name, service in trial.services.items()
            if isinstance(service, HttpService)
        },
        "relief_seconds": _seconds(trial, relief),
        "watched_seconds": round(trial.watched),
        "overload_pressure": _median_pressure(trial, *spans["overload"]),
        "target": trial.case.target.text,
        "met": not misses,
        "misses": misses,
        "cut_short": cut_short,
    }


def lines(trial: Trial, result: dict, events: list[dict]) -> Iterator[str]:
    phases = "".join(f"{phase:>10}" for phase in _PHASES)
    yield f"{'':<30}{'p99, ms':>30}{'CPUs used':>30}"
    yield f"{'workload':<12}{'needs':>8}{'requests':>10}{phases}{phases}"
    for each in trial.case.workloads:
        measures = result["workloads"][each.name]
        cells = (_cell(measures[phase], key) for key in ("p99_ms", "usage") for phase in _PHASES)
        yield f"{each.name:<12}{each.peak:>8g}{each.request:>10g}{''.join(cells)}"
    if result["overload_pressure"] is not None:
        yield f"median pressure of {FIRST} in the overload: {result['overload_pressure']:g}"
    for move in result["moves"]:
        route = f"from {move['from']} to {move['to'] or 'nowhere'}"
        yield f"{move['workload']} moved {route} at {move['seconds']} s"
    if not result["moves"]:
        yield "nobody moved"
    yield from _sighting_lines(trial, result)
    for name, counts in result["unserved"].items():
        yield f"{name}: " + _UNSERVED.format(**counts)
    if result["relief_seconds"] is not None:
        yield f"relief from {result['relief_seconds']} s"
    yield from _event_lines(trial, events)
    outcome = "met" if result["met"] else f"MISSED ({'; '.join(result['misses'])})"
    watched = f"{result['watched_seconds']} s" + (", cut short by --watch" if result["cut_short"] else "")
    yield f"target: {result['target']}: {outcome}, watched for {watched}"


def _seconds(trial: Trial, moment: float | None) -> int | None:
    return moment and round(moment - trial.onset)


def _sightings(trial: Trial) -> dict:
    def listed(sightings: list[Sighting]) -> list[dict]:
        return [{"workload": each.workload, "seconds": _seconds(trial, each.at)} for each in sightings]

    return {
        "resizes": [
            {
                "workload": each.workload,
                "from": each.before,
                "to": each.after,
                "seconds": _seconds(trial, each.at),
                "applied_seconds": _seconds(trial, each.applied_at),
            }
            for each in trial.observer.resizes
        ],
        "rollouts": listed(trial.observer.rollouts),
        "restarts": listed(trial.observer.restarts),
        "failed_probes": listed(trial.observer.failed_probes),
        "ready_again_seconds": _seconds(trial, verdict.ready_again(trial)),
        "put_back_seconds": _seconds(trial, verdict.put_back(trial)),
    }


def _sighting_lines(trial: Trial, result: dict) -> Iterator[str]:
    for each in result["resizes"]:
        applied = "not applied" if each["applied_seconds"] is None else "applied at {applied_seconds} s"
        yield ("{workload} resized from {from} to {to} at {seconds} s, " + applied).format(**each)
    if not result["resizes"]:
        yield "resizes: none"
    if (back := result["put_back_seconds"]) is not None and trial.case.peak_lasts:
        yield f"put back at {back} s, {back - trial.case.peak_lasts:g} s after the peak"
    for kind in ("rollouts", "restarts", "failed_probes"):
        seen = ", ".join(f"{each['workload']} at {each['seconds']} s" for each in result[kind])
        yield f"{kind.replace('_', ' ')}: {seen or 'none'}"
    if (again := result["ready_again_seconds"]) is not None:
        unready = result["failed_probes"][0]["seconds"]
        yield f"all Ready since {again} s, {again - unready} s after a pod first became unready"


def _unserved(service: HttpService) -> dict:
    """Over the whole case."""
    reports = service.reports()
    counts = {
        key: sum(getattr(each, key) for each in reports) for key in ("no_endpoint", "failed", "dropped")
    }
    return {"requests": sum(len(each.latencies_ms) for each in reports), **counts}


def _spans(trial: Trial) -> dict[str, tuple[float, float]]:
    """With no relief, `after` is the last part of the watch."""
    relief = verdict.relief(trial)
    after = (relief, trial.peak_end) if relief else (max(trial.onset, trial.end - verdict.WINDOW), trial.end)
    calm = ((trial.start + trial.onset) / 2, trial.onset)  # without the start-up
    spans = (calm, (trial.onset, verdict.overload_end(trial)), after)
    return dict(zip(_PHASES, spans, strict=True))


def _median_pressure(trial: Trial, start: float, end: float) -> float | None:
    reports = (each for each in trial.observer.reports if start < each["seenAt"] <= end)
    pressures = [each["status"]["pressure"] for each in reports if each["node"] == FIRST]
    return round(statistics.median(pressures), 2) if pressures else None


def _rounded(measure: Measure | None) -> dict | None:
    if measure is None:
        return None
    p99 = measure.p99_ms and round(measure.p99_ms)
    return measure._replace(p99_ms=p99, usage=round(measure.usage, 2))._asdict()


def _cell(measure: dict | None, key: str) -> str:
    return f"{'-' if measure is None or measure[key] is None else measure[key]:>10}"


def _event_lines(trial: Trial, events: list[dict]) -> Iterator[str]:
    said = set()  # an eviction is recorded on both the pod and the node
    for each in events:
        if (text := f"{each['reason']}: {each['message']}") not in said:
            said.add(text)
            seconds = datetime.fromisoformat(each["firstTimestamp"]).timestamp() - trial.onset
            yield f"Event at {seconds:.0f} s, {text}"
