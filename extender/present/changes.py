"""Advice on requests and limits, for `assess` and `incidents`."""

from extender.policy.assess.advice import Change
from extender.policy.words import cpus_in_words, plural
from extender.present.document import Document, ShellCommand, Span

ABOUT_CHANGES = (
    "A request is the CPU that Kubernetes sets aside for a pod, and a limit is the most that it may use. "
    "A request is sized for what the replicas usually need, with a tenth to spare. "
    "A patch replaces the workload's pods."
)


def change_in_words(change: Change) -> str:
    current = f"{round(change.current, 3):g}" if change.current else "nothing"
    whose = f"container {change.container}" if change.container else "each pod"
    return (
        f"raise the CPU {change.field.removesuffix('s')} of {whose} "
        f"from {current} to {cpus_in_words(change.suggested)}"
    )


def details_of(change: Change) -> Document:
    yield Span(change.reason, "dim")
    if change.added_cpus:
        whom = f"its {plural(change.replicas, 'replica')}" if change.replicas > 1 else "a pod"
        yield f"It costs {cpus_in_words(change.added_cpus)} more for {whom}."
    yield from (Span(f"Warning: {warning}", "yellow") for warning in change.warnings)
    if change.command:
        yield ShellCommand(change.command)
    for target in change.hpa_targets:
        yield (
            f"Then lower the target of its HorizontalPodAutoscaler (HPA) {target.name} from "
            f"{target.current}% to {target.suggested}%, or the higher request makes it run fewer replicas."
        )
        if target.command:
            yield ShellCommand(target.command)
