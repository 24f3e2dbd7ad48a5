"""Loaded by each Python process that has this folder on its path. Only from inside is live memory seen."""

import ctypes
import gc
import json
import os
import sys
import threading
import time
from pathlib import Path

_FIELDS = ("arena", "ordblks", "smblks", "hblks", "hblkhd", "usmblks", "fsmblks", "uordblks", "free", "top")


class _Mallinfo(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in _FIELDS)


_mallinfo = ctypes.CDLL(None).mallinfo2
_mallinfo.restype = _Mallinfo


def _reading() -> dict[str, float]:
    gc.collect()
    heap = _mallinfo()
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return {
        "resident MiB": int(status["VmRSS"].split()[0]) / 1024,
        "heap MiB": (heap.uordblks + heap.hblkhd) / 2**20,
        "objects": sys.getallocatedblocks(),
        "threads": int(status["Threads"]),
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
    }


def _report() -> None:
    with Path(os.environ["VITALS_FOLDER"], f"{os.getpid()}.vitals").open("wb", buffering=0) as file:
        while True:
            file.write(json.dumps(_reading()).encode() + b"\n")
            time.sleep(float(os.environ["VITALS_PERIOD"]))


def _start() -> None:
    threading.Thread(target=_report, daemon=True).start()


_start()
os.register_at_fork(after_in_child=_start)  # for gunicorn's worker
