import pytest
from hypothesis import HealthCheck, settings

from extender.sandbox.control_plane import ControlPlane
from tests.support.cluster import Cluster
from tests.support.real_node import RealNode

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def control_plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def cluster(control_plane):
    """An empty cluster on a shared etcd and API server."""
    cluster = Cluster(control_plane)
    yield cluster
    cluster.print_logs()
    cluster.reset()


@pytest.fixture
def own_cluster():
    """A cluster of the test's own, which it may break."""
    with ControlPlane() as plane:
        cluster = Cluster(plane)
        yield cluster
        cluster.print_logs()
        cluster.exits.close()


@pytest.fixture
def real_node():
    """A cluster with one real kubelet, for tests marked `node`."""
    with RealNode() as node:
        yield node
