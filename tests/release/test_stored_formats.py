"""During an upgrade and after a rollback, each version reads what the other wrote."""

import pytest

from extender.adapters.kube.leadership import leases_path
from extender.sandbox.children import free_port
from tests.release import stored
from tests.release.samples import key_path, leaves


def leave_heartbeats(code, cluster, configs):
    """From a real `serve` for each config, since it is `serve` that decides what to say of it."""
    plane, client, children = cluster.plane, cluster.client, {}
    for config in configs:
        port, file = free_port(), plane.write("config", config)
        children[port] = code.start(plane, "serve", f"--bind=127.0.0.1:{port}", f"--config={file}")

    def ports():
        leases = client.get(leases_path(client.namespace))["items"]
        return [each["metadata"]["name"].rpartition("-")[2] for each in leases]

    for port, child in children.items():
        child.wait_until("its heartbeat", lambda port=port: str(port) in ports())
    for child in children.values():
        child.kill()  # one that is asked to stop takes its Lease with it
    return list(children)


def meaning(path, value):
    """A string may be a choice, so a known key may still hold something unknown."""
    return key_path(path), value if isinstance(value, str) else None


@pytest.mark.parametrize("direction", ["upgrade", "rollback"])
def test_ledgers_heartbeats_and_reports_are_read_by_the_other_version(released, today, cluster, direction):
    writer, reader = (released, today) if direction == "upgrade" else (today, released)
    kubeconfig = str(cluster.plane.kubeconfig)
    written, configs = writer.call(stored.write, kubeconfig)
    read = leaves(reader.call(stored.read, kubeconfig, written, leave_heartbeats(writer, cluster, configs)))

    # The release may pass over what it never knew, but nothing else may be lost.
    known = {meaning(*each) for each in leaves(released.ask(stored.expected)).items()}
    wanted = {path: value for path, value in leaves(written).items() if meaning(path, value) in known}
    assert set(map(key_path, wanted)) == {path for path, _ in known}, "a released field is not written"
    assert {path: read.get(path) for path in wanted} == wanted
