import gzip

import pytest

from benchmarks.placement import traces
from benchmarks.placement.scenario import Setting, build

HEADER = "workload,replica,seconds,cpu_percent\n"
PLAIN = HEADER + "web,1,0,10\nweb,1,300,20.5\nweb,2,0,30\ndb,1,0,50\n"


def read(tmp_path, content):
    path = tmp_path / "traces.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return traces.read(path)


SAVED = {
    "plain": PLAIN,
    "gzipped under any name": gzip.compress(PLAIN.encode()),
    "by Windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "padded": PLAIN.replace(",", " , "),
    "title and empty rows": "My cluster\n\n" + PLAIN + ",,,\n\n",
    "percent signs": PLAIN.replace("20.5", "20.5 %"),
    "reordered": 'CPU Percent,Note,Seconds,Workload,Replica\n20.5,"a, b",300,web,1\n'
    "50,,0,db,1\n30,,0,web,2\n10,,0,web,1\n10,again,0,web,1",
}


@pytest.mark.parametrize("form", SAVED)
def test_traces_read_the_same_however_they_were_saved(tmp_path, form):
    jobs = read(tmp_path, SAVED[form]).jobs
    assert [[(each.seconds.tolist(), each.share.tolist()) for each in job] for job in jobs] == [
        [([0], [0.5])],
        [([0, 300], [0.1, 0.205]), ([0], [0.3])],
    ]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "no header with the columns workload, replica"),
        (HEADER, "no rows"),
        (HEADER + "web,1,0,nan", "line 2: cpu_percent is 'nan'"),
        (HEADER + "web,1,0,-1", "line 2: cpu_percent is '-1'"),
        (HEADER + 'web,1,"1,200",5', "line 2: seconds is '1,200'"),
        (HEADER + "web,1,0,20,5", "line 2: more values than the header"),
        (HEADER + "web,1,0", "line 2: no value for cpu_percent"),
        (PLAIN + "db,1,0,51", "line 6: a second value for 'db'"),
        (PLAIN.encode("utf-16"), "save it as CSV in UTF-8"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-12], "ended before"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, complaint):
    with pytest.raises(traces.TraceError, match=f"traces.csv: .*{complaint}"):
        read(tmp_path, content)


def test_tuning_and_reporting_share_no_job(tmp_path):
    found = read(tmp_path, PLAIN)
    assert [len(job) for job in found.half(tuning=False)] == [1]
    assert [len(job) for job in found.half(tuning=True)] == [2]


def test_idle_series_cannot_load_a_cluster(tmp_path):
    with pytest.raises(traces.TraceError, match="too idle"):
        build(read(tmp_path, HEADER + "web,1,0,0").jobs, Setting(0.6, 0, nodes=2, minutes=1))
