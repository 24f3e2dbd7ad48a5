"""How far the product's own record agrees with the judge."""

from collections import Counter
from datetime import datetime, timedelta

from benchmarks.incidents.judge import DEADLINE


def compare(judged: list[dict], recorded: list[dict], watch: float) -> tuple[Counter[str], list[dict]]:
    """The counts, and each difference. `recorded` is what `incidents -o json` lists."""
    counts, differences, unmatched = Counter[str](), [], list(recorded)
    for incident in (each for each in judged if each["result"] != "no incident"):
        start = datetime.fromisoformat(incident["start"])
        own = [
            each for each in recorded if each["node"] == incident["node"] and _overlaps(each, start, watch)
        ]
        unmatched = [each for each in unmatched if each not in own]
        verdict, record = "relieved" if incident["result"] == "relieved" else "not relieved", _verdict(own)
        counts[f"judge: {verdict}; record: {record}"] += 1
        if verdict != record:
            differences.append({"judged": incident, "recorded": own})
    for each in unmatched:
        counts[f"judge: none; record: {_verdict([each])}"] += 1
        differences.append({"judged": None, "recorded": [each]})
    return counts, differences


def _overlaps(record: dict, start: datetime, watch: float) -> bool:
    begun, end = datetime.fromisoformat(record["start"]), record["end"]
    return begun < start + timedelta(seconds=watch) and (end is None or datetime.fromisoformat(end) > start)


def _verdict(records: list[dict]) -> str:
    """By the judge's deadline, which the record does not have."""
    if len(records) != 1:
        return "several" if records else "none"
    (record,) = records
    if record["result"] != "relieved":
        return "not relieved"
    lasted = datetime.fromisoformat(record["end"]) - datetime.fromisoformat(record["start"])
    return "relieved" if lasted.total_seconds() <= DEADLINE else "not relieved"
