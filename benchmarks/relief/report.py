"""A trial's figures, and how they are printed."""

import statistics
from collections.abc import Iterator
from datetime import datetime

from benchmarks.relief import verdict
from benchmarks.relief.trial import Trial
from tests.support.service import Measure
from tests.support.two_nodes import FIRST

_PHASES = ("calm", "overload", "after")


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
        "relief_seconds": relief and round(relief - trial.onset),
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
    if result["relief_seconds"] is not None:
        yield f"relief from {result['relief_seconds']} s"
    yield from _event_lines(trial, events)
    outcome = "met" if result["met"] else f"MISSED ({'; '.join(result['misses'])})"
    watched = f"{result['watched_seconds']} s" + (", cut short by --watch" if result["cut_short"] else "")
    yield f"target: {result['target']}: {outcome}, watched for {watched}"


def _spans(trial: Trial) -> dict[str, tuple[float, float]]:
    """With no relief, `after` is the last part of the watch."""
    after = verdict.relief(trial) or max(trial.onset, trial.end - verdict.WINDOW)
    calm = ((trial.start + trial.onset) / 2, trial.onset)  # without the start-up
    spans = (calm, (trial.onset, verdict.overload_end(trial)), (after, trial.end))
    return dict(zip(_PHASES, spans, strict=True))


def _median_pressure(trial: Trial, start: float, end: float) -> float | None:
    reports = (each for each in trial.observer.reports if start < each["seenAt"] <= end)
    pressures = [each["status"]["pressure"] for each in reports if each["node"] == FIRST]
    return round(statistics.median(pressures), 2) if pressures else None


def _rounded(measure: Measure | None) -> dict | None:
    if measure is None:
        return None
    p99 = measure.p99_ms and round(measure.p99_ms)
    return {"p99_ms": p99, "usage": round(measure.usage, 2), "dropped": measure.dropped}


def _cell(measure: dict | None, key: str) -> str:
    return f"{'-' if measure is None or measure[key] is None else measure[key]:>10}"


def _event_lines(trial: Trial, events: list[dict]) -> Iterator[str]:
    said = set()  # an eviction is recorded on both the pod and the node
    for each in events:
        if (text := f"{each['reason']}: {each['message']}") not in said:
            said.add(text)
            seconds = datetime.fromisoformat(each["firstTimestamp"]).timestamp() - trial.onset
            yield f"Event at {seconds:.0f} s, {text}"
