import json

import click

from benchmarks.scheduler import herding, latency, scale, throughput

_PARTS = ("throughput", "latency", "herding", "start", "growth", "churn")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--nodes", default=5000, show_default=True)
@click.option("--pods", default=1000, show_default=True, help="Scheduled in each run of `throughput`.")
@click.option("--rounds", default=3, show_default=True)
def main(parts: tuple[str, ...], nodes: int, pods: int, rounds: int) -> None:
    """Run PARTS, or all of them, and end with one JSON line."""
    measures = {
        "throughput": lambda: throughput.measure(nodes, pods, rounds),
        "latency": lambda: latency.measure(nodes),
        "herding": lambda: herding.measure(rounds),
        "start": lambda: scale.measure_start(nodes),
        "growth": lambda: scale.measure_growth(nodes),
        "churn": lambda: scale.measure_churn(nodes),
    }
    figures = {}
    for part in parts or _PARTS:
        print(part, flush=True)
        for name, value in measures[part]().items():
            figures[name] = round(float(value), 3)
            print(f"  {name:<48}{figures[name]:>10g}", flush=True)
    print(json.dumps(figures))


main()
