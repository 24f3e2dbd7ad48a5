"""The page of a full month's record, in a real browser."""

import random
import time
from functools import partial

from extender.adapters.kube.incidents import Backlog, StoredRecord
from extender.adapters.kube.watched import write_watched
from extender.policy.incidents.record import MOST_INCIDENTS, Result, second_of
from extender.policy.incidents.watched import Stretch, Watched
from extender.policy.relief.blockers import Blocker, Obstacle, Reason
from extender.sandbox.objects import deployment_object
from tests.support.browser import assert_readable, browsing, printed
from tests.support.inspecting import inspect, words
from tests.support.recording import a_party, a_step, an_incident

DAY = 86400
GATEWAY = "default/Deployment/gateway"
SERVICES = [
    f"payments-and-settlement-eu/Deployment/ledger-reconciliation-worker-{index}" for index in range(27)
]
CAUSES = ["data/CronJob/nightly-report", "search/StatefulSet/indexer", "default/Deployment/api"]


def month(now):
    """The gateway starved once, long ago and for three hours."""
    chance = random.Random(1)
    for serial in range(MOST_INCIDENTS - 1):
        start, seconds = now - chance.uniform(0.1, 29) * DAY, chance.randrange(20, 400)
        part = partial(a_party, seconds=seconds, seen_at=second_of(start + seconds))
        fields = {
            "causes": (part(chance.choice(CAUSES), siblings_usage=0.3),),
            "sufferers": tuple(
                part(name, request=0.1, usage=0.3, demand=0.5) for name in chance.sample(SERVICES, 2)
            ),
        }
        if chance.random() < 0.7:
            fields["actions"] = (a_step("default/api-0", start, action="surge"),)
        else:
            reason = chance.choice([Reason.JOB, Reason.NO_DESTINATION])
            fields |= {"result": Result.ENDED, "obstacle": Obstacle.of(Blocker(reason), "search/indexer-0")}
        node = f"ip-10-0-{chance.randrange(200)}-17.ap-southeast-2.compute.internal"
        yield an_incident(node, serial, start, seconds, **fields)
    start = now - 25 * DAY
    gateway = a_party(
        GATEWAY,
        request=0.1,
        usage=0.3,
        demand=1.0,
        earlier_usage=1.0,
        seconds=10800,
        seen_at=second_of(start + 10800),
    )
    yield an_incident("edge", 1, start, 10800, Result.ENDED, sufferers=(gateway,))


def store_month(cluster, monkeypatch):
    """The incidents do not go through the API server, which would take a minute to store and delete them."""
    client, now = cluster.client, int(time.time())
    record = StoredRecord(sorted(month(now), key=lambda incident: incident.start), Backlog())
    monkeypatch.setattr("extender.commands.incidents.command.read_record", lambda client: record)
    stretches = Stretch(now - 30 * DAY, now - 12 * DAY, True), Stretch(now - 10 * DAY, now + 60, True)
    write_watched(client, Watched(stretches, {now - DAY: 5 * 3600}))
    containers = [{"name": "envoy", "image": "none", "resources": {"requests": {"cpu": "100m"}}}]
    client.create(
        "/apis/apps/v1/namespaces/default/deployments", deployment_object("gateway", 2, containers=containers)
    )


def test_a_manager_finds_the_worst_and_an_owner_finds_their_workload(cluster, tmp_path, monkeypatch):
    store_month(cluster, monkeypatch)
    shown = words(inspect(cluster, "incidents", "--since=30d", "--html", tmp_path / "page.html").stdout)
    worst = f"In the worst, {GATEWAY} starved for 3 hours"
    assert worst in shown
    assert f"edge 3 hours {GATEWAY}" in shown
    with browsing() as show:
        page = show(tmp_path / "page.html")
        assert_readable(page)
        header = page.locator("header").inner_text()
        assert [phrase in header for phrase in (worst, f"The cluster {cluster.client.context}")] == [True] * 2
        assert GATEWAY in page.locator("#worst tbody tr").first.inner_text()
        assert "not known to have been watched" in page.locator("#days").inner_text()
        assert "5.0 node-hours" in page.locator("#actions").inner_text()
        assert {*SERVICES, *CAUSES, GATEWAY} <= set(page.locator("#workloads h3").all_inner_texts())
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        page.locator("#worst a").first.click()
        assert "It costs 2 CPUs more for its 2 replicas." in page.locator(":target").inner_text()
        assert page.locator(":target textarea").input_value().startswith("kubectl patch deployment/gateway")
        assert "kubectl patch deployment/gateway" in printed(page)
