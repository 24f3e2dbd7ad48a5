"""The other ways in which a program reaches an old name. Each of them works on every release.

An old member behaves differently when it is first used, so the ways share none, and run in a new process.
"""

import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch


def importing_while_another_thread_does():
    def load():
        from extender.policy.placement.board import LoadBoard

        return LoadBoard.__name__

    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(load)
        while not (first.done() or "extender.policy.placement.board" in sys.modules):
            time.sleep(0.001)
        return [load(), first.result()]


def importing_everything():
    wanted = {
        "policy.placement.board": "LoadBoard",
        "policy.overview": "view_node",
        "policy.eviction.heat": "Breaker",
        "runtime.config_file": "read_yaml",
    }
    found = {}
    for module in wanted:
        exec(f"from extender.{module} import *", found)
    return [found[name].__name__ for name in wanted.values()]


def importing_as():
    import extender.policy.load.plugin
    import extender.policy.load.sample as sample
    from extender.policy.load import ring

    from extender.policy import load

    return [
        sample.ContainerSample("uid", 2).load,
        extender.policy.load.plugin.LoadPlugin().basis,
        load.ring is ring,
        ring.__spec__.name == ring.__name__,  # which `reload` and relative imports go by
    ]


def unpickling():
    sample = pickle.loads(b"cextender.policy.load.sample\nContainerSample\n(Vuid\nF2.0\ntR.")
    function = pickle.loads(b"cextender.policy.overview\nview_node\n.")
    return [sample.pod_uid, pickle.loads(pickle.dumps(sample)) == sample, function.__name__]


def patching_what_the_product_calls():
    from tests.release.program import measure

    with patch("extender.policy.load.plugin.basis_of", side_effect=LookupError("patched")):
        try:
            return measure("hot").level
        except LookupError as error:
            return [str(error)]


def patching_an_old_name():
    from extender.runtime import config_file

    with patch("extender.runtime.config_file.read_yaml", return_value="patched"):
        during = config_file.read_yaml(None)
    return [during, config_file.read_yaml.__name__]


def patching_an_old_member():
    from extender.adapters.kube.snapshots import SnapshotFeed

    with patch("extender.adapters.kube.snapshots.SnapshotFeed.snapshot", return_value="patched"):
        during = SnapshotFeed.snapshot()
    return [during, SnapshotFeed.snapshot.__name__]


def overriding_an_old_member():
    from extender.policy.placement.node_state import NodeState

    calls = []

    class Counting(NodeState):
        def adopt_report(self, *bounds):
            calls.append(bounds)
            super().adopt_report(*bounds)

    Counting("node", 0).adopt_report(1.0, 0.1)
    return calls


def inheriting_an_old_member():
    from extender.policy.placement.board import LoadBoard

    from extender.policy.config import Config

    class Board(LoadBoard):
        pass

    board = Board(Config())
    board.evicted_from = {"workload": {"node": 1}}
    return [board.evicted_from, board.__dict__.keys() == LoadBoard(Config()).__dict__.keys()]


WAYS = [
    importing_while_another_thread_does,
    importing_everything,
    importing_as,
    unpickling,
    patching_what_the_product_calls,
    patching_an_old_name,
    patching_an_old_member,
    overriding_an_old_member,
    inheriting_an_old_member,
]


def run():
    answers = {}
    for way in WAYS:
        try:
            answers[way.__name__] = {"answer": way()}
        except Exception as error:  # so that one does not hide the others
            answers[way.__name__] = {"error": repr(error)}
    return answers
