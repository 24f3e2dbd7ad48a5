import json

import click

from benchmarks.faults import bodies, recovery
from extender.sandbox.control_plane import ControlPlane
from tests.support.cluster import Cluster

_PARTS = {**recovery.PARTS, "bodies": bodies.measure}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(_PARTS)))
def main(parts: tuple[str, ...]) -> None:
    """Run PARTS, or all of them, and end with one JSON line."""
    figures = {}
    for part in parts or _PARTS:
        with ControlPlane() as plane, (cluster := Cluster(plane)).exits:
            for case, values in _PARTS[part](cluster):
                figures[case] = {name: round(value, 1) for name, value in sorted(values.items())}
                print(f"{case:<34}", *(f"{k} {v:<7g}" for k, v in figures[case].items()), flush=True)
    print(json.dumps(figures))


main()
