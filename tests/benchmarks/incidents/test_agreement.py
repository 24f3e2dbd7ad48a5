from benchmarks.incidents.agreement import compare


def at(minute):
    return f"2026-01-01T00:{minute:02}:00Z"


def test_each_judged_incident_is_set_against_the_records_of_its_node_and_time():
    judged = [{"node": node, "start": at(10), "result": "relieved"} for node in "abcd"]
    recorded = [
        {"node": node, "start": at(start), "end": end and at(end), "result": result}
        for node, start, end, result in (
            ("a", 10, 11, "relieved"),
            ("b", 10, 14, "relieved"),
            ("c", 1, 2, "relieved"),
            ("d", 11, None, "open"),
        )
    ]
    counts, differences = compare(judged, recorded, 240)
    assert counts == {
        "judge: relieved; record: relieved": 1,
        "judge: relieved; record: not relieved": 2,
        "judge: relieved; record: none": 1,
        "judge: none; record: relieved": 1,
    }
    assert len(differences) == 4
