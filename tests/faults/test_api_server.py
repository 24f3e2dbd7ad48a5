"""All four processes at once. `make bench-faults` holds these faults for longer, and times the recovery."""

import pytest

from extender.adapters.kube.ledger import set_paused
from extender.adapters.kube.reports import REPORTS
from extender.sandbox.children import wait_for
from tests.support import faults
from tests.support.drill import OUTAGES, Drill
from tests.support.evicting import HotCluster, quick_config
from tests.support.stack import Stack


def test_all_outlive_a_crd_that_is_missing_or_deleted_and_a_killed_api_server(own_cluster):
    with faults.crd_deleted(own_cluster):
        drill = Drill(own_cluster)
        for name, child in drill.stack.children.items():
            child.wait_until("a complaint", lambda child=child: OUTAGES["CRD"].complaint in child.log())
            assert (drill.stack.probe(name, "/healthz"), drill.stack.probe(name, "/readyz")) == (200, 503)
    drill.recover()
    for name in ("CRD", "killed"):
        drill.suffer(OUTAGES[name])
        drill.recover()


@pytest.mark.parametrize("names", [("429", "410", "slow", "token"), ("black-hole",)], ids=", ".join)
def test_all_say_what_is_wrong_and_work_again_afterwards(cluster, names):
    drill = Drill(cluster)
    drill.recover()
    for name in names:
        drill.suffer(OUTAGES[name])
        drill.recover()


def test_an_evictor_whose_watches_stall_does_not_act_on_what_it_saw_last(cluster):
    hot = HotCluster(cluster)
    hot.add_hog("hog", 5)
    hot.background["hot"] = 20
    set_paused(cluster.client, True)
    stack = Stack(cluster, quick_config())
    evict = stack.children["evict"]
    hot.wait_for_blocker("paused")

    with faults.watches_stalled(stack):
        earlier = len(evict.log())
        hot.background["hot"] = 0
        wait_for("it to cool", lambda: REPORTS.get(cluster.client, "hot").status.level == "Normal")
        set_paused(cluster.client, False)
        evict.wait_until("doubt", lambda: "waiting for a current view" in evict.log()[earlier:])
        assert hot.running("hog")
    hot.background["hot"] = 20
    hot.wait_for_eviction("hog")
