"""Writing and reading what is kept in the cluster. Both return the contents, for the test to compare."""

from msgspec import convert, to_builtins
from msgspec.structs import replace

from extender.adapters.kube.client import Client
from extender.adapters.kube.heartbeats import Heartbeat, delete_heartbeat, list_heartbeats, write_heartbeat
from extender.adapters.kube.ledger import (
    DRY_RUN_LEDGER_NAME,
    LEDGER_NAME,
    StoredLedger,
    read_ledger,
    set_paused,
    write_ledger,
)
from extender.adapters.kube.publisher import publish
from extender.adapters.kube.reports import REPORTS
from extender.policy.cluster.report import PressureStatus
from extender.policy.config.document import from_document
from extender.policy.eviction.ledger import Ledger
from extender.runtime.inspecting import deployed_config
from tests.release.samples import config_samples, samples


def _contents():
    """The configs are stored by `serve`, and the rest by `write`."""
    return {
        "ledgers": [{"real": each, "dry-run": each, "paused": True} for each in _built(Ledger)],
        "heartbeats": [replace(each, name="serve") for each in _built(Heartbeat)],
        "reports": [{"status": each, "owner": "uid"} for each in _built(PressureStatus)],
        "configs": [from_document(each) for each in config_samples()],
    }


def _built(cls):
    return [convert(each, cls) for each in samples(cls)]


def _in_turn(client, items):
    """Each in a namespace of its own, so that it is stored under its real name."""
    for turn, item in enumerate(items):
        client.namespace = f"sample-{turn}"
        yield item


def expected():
    return to_builtins(_contents())


def write(kubeconfig):
    client, written = Client(kubeconfig), _contents()
    for each in _in_turn(client, written["ledgers"]):
        write_ledger(client, LEDGER_NAME, StoredLedger(), each["real"])
        write_ledger(client, DRY_RUN_LEDGER_NAME, StoredLedger(), each["dry-run"])
        set_paused(client, each["paused"])
    for each in _in_turn(client, written["heartbeats"]):
        write_heartbeat(client, each)
    for turn, each in enumerate(written["reports"]):
        publish(client, f"node-{turn}", each["status"], each["owner"])
    return to_builtins(written), config_samples()


def read(kubeconfig, written, ports):
    client, found = Client(kubeconfig), {"ledgers": [], "heartbeats": [], "reports": []}
    found["configs"] = _configs_in_force(client, ports)
    for _ in _in_turn(client, written["ledgers"]):
        real, dry_run = read_ledger(client), read_ledger(client, DRY_RUN_LEDGER_NAME)
        assert not real.problem, real.problem
        found["ledgers"].append({"real": real.ledger, "dry-run": dry_run.ledger, "paused": real.paused})
    for _ in _in_turn(client, written["heartbeats"]):
        heartbeats = list_heartbeats(client)
        assert heartbeats, "a heartbeat cannot be read"
        found["heartbeats"] += heartbeats
    for turn in range(len(written["reports"])):
        report = REPORTS.get(client, f"node-{turn}")
        assert report, "a report cannot be read"
        found["reports"].append({"status": report.status, "owner": report.node_uid})
    return to_builtins(found)


def _configs_in_force(client, ports):
    """As `top` finds them. It looks only at the newest heartbeat, so each is removed once it is read."""
    by_port = {}
    for heartbeat in list_heartbeats(client):
        in_force = deployed_config(client)
        assert in_force.origin == f"in force in {heartbeat.name}", in_force.origin
        by_port[int(heartbeat.name.rpartition("-")[2])] = in_force.config
        delete_heartbeat(client, heartbeat.name)
    return [by_port[port] for port in ports]
