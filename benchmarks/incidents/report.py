"""The clusters' results, by row."""

from collections import Counter
from statistics import mean, median

from rich.console import Console
from rich.table import Table

from benchmarks.incidents.overloads import MIX, READY, UNREADY


def summary(clusters: list[dict]) -> dict:
    """Of one row."""
    drawn = [each for cluster in clusters for each in cluster["incidents"]]
    incidents = [each for each in drawn if each["result"] != "no incident"]
    groups = {kind: [each for each in incidents if each["kind"] == kind] for kind in MIX}
    groups |= {
        "all": incidents,
        "several replicas, Ready or not": groups[READY] + groups[UNREADY],
        "a bystander starved": [each for each in incidents if each["bystanders"]],
        "another node had room for the cause": [e for e in incidents if e["nodes with room for it"]],
        "no other node had room for the cause": [e for e in incidents if not e["nodes with room for it"]],
    }

    def total(key: str) -> int:
        return round(sum(cluster[key] for cluster in clusters))

    def added(key: str) -> str:
        return f"{total(key):+}, {total(key) / total('CPUs at first'):+.1%}"

    in_time = sum(incident["result"] in ("relieved", "relapsed") for incident in incidents)
    unbroken = sum(incident["result"] == "relieved" and incident["unbroken"] for incident in incidents)
    unrelieved = sum(incident["result"] in ("unrelieved", "relapsed") for incident in incidents)
    suffered = [incident["seconds suffered"] for incident in incidents]
    return {
        "causes": {name: _share(group) for name, group in groups.items()},
        "results": Counter(each["result"] for each in drawn),
        "the record": dict(
            sorted(sum((Counter(each["the record"]) for each in clusters), Counter()).items())
        ),
        "figures": {
            "relieved within 3 minutes, whatever came later": in_time,
            "relieved within 3 minutes, with no break after": unbroken,
            "unrelieved when the overload ended": (
                f"{unrelieved} of {len(incidents)}, {unrelieved / len(incidents):.0%}" if incidents else None
            ),
            "mean seconds with a service starved or down": round(mean(suffered)) if incidents else None,
            "pods restarted by our actions": total("restarted"),
            "... for each incident": round(total("restarted") / len(incidents), 1) if incidents else None,
            "resizes": total("resizes"),
            "nodes shielded or tainted": total("nodes shielded"),
            "Ready-seconds lost to our actions": total("Ready-seconds lost"),
            "... by Deployments that allow an overlap": total("Ready-seconds lost despite overlap"),
            "pods restarted by the autoscaler": total("restarted by the autoscaler"),
            "CPUs added, at most": added("CPUs added at most"),
            "... when the overloads ended": added("CPUs added at the end"),
            "... afterwards": added("CPUs added afterwards"),
            **{
                f"{what} {when}": sum(len(cluster[when][what]) for cluster in clusters)
                for when in ("when the overloads ended", "afterwards")
                for what in clusters[0][when]
            },
            "services that our actions took to 0 Ready": sum(len(each["to 0 Ready"]) for each in clusters),
            "services starved to 0 Ready at a destination": sum(
                len(e["downed at a destination"]) for e in drawn
            ),
            "draws with no such cause to be had": total("not drawn"),
            "tracebacks in the logs": total("tracebacks"),
            "steps of the model over 1 s late": total("late steps"),
            "its longest lag, s": round(max(each["longest lag"] for each in clusters), 1),
            "cores a cluster, at most": round(max(sum(each["cores"].values()) for each in clusters), 2),
        },
        "clusters": [
            {key: each[key] for key in ("seed", "room", "cores", "to 0 Ready", "descheduler")}
            for each in clusters
        ],
    }


def _share(incidents: list[dict]) -> dict:
    times = [each["seconds"] for each in incidents if each["result"] == "relieved"]
    return {
        "incidents": len(incidents),
        "relieved": len(times),
        "share": round(len(times) / len(incidents), 3) if incidents else None,
        "median seconds": median(times) if times else None,
        "most seconds": max(times, default=None),
    }


def print_table(rows: dict[str, dict]) -> None:
    table = Table("Relieved within 3 minutes and at the end (median, longest)", *rows)
    first = next(iter(rows.values()))
    for name in first["causes"]:
        table.add_row(name, *(_cell(row["causes"][name]) for row in rows.values()), end_section=name == "all")
    table.add_section()
    for name in first["figures"]:
        table.add_row(name, *(str(row["figures"][name]) for row in rows.values()))
    table.add_section()
    for name in sorted({name for row in rows.values() for name in row["the record"]}):
        table.add_row(name, *(str(row["the record"].get(name, "")) for row in rows.values()))
    Console(width=70 + 28 * len(rows)).print(table)


def _cell(group: dict) -> str:
    count = f"{group['relieved']} of {group['incidents']}"
    if not group["relieved"]:
        return count
    return f"{count}, {group['share']:.0%} ({group['median seconds']:.0f} s, {group['most seconds']} s)"
