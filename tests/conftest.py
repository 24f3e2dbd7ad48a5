import signal

import pytest
from hypothesis import HealthCheck, settings

from extender.sandbox.control_plane import ControlPlane
from tests.support.cluster import Cluster
from tests.support.programs import use_fetched_programs
from tests.support.real_node import RealNode

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")
use_fetched_programs()

# A background job ignores SIGINT, and so would every child. A handler is not inherited.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda *_: None)

# Every test that needs a control plane, a kubelet, Helm, Prometheus or a browser calls one of these.
_SLOW_DOORS = (
    "extender.sandbox.programs.fetch",
    "tests.support.history.backfill",
    "tests.support.history.promtool_program",
    "tests.support.history.victoria_metrics_with",
    "playwright.sync_api.sync_playwright",
)


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="skip tests that need a cluster, Helm, Prometheus or a browser"
    )


def pytest_configure(config):
    """Before the tests are collected, as they import these by name."""
    if config.getoption("--quick"):
        for door in _SLOW_DOORS:
            pytest.MonkeyPatch().setattr(door, lambda *_, **__: pytest.skip("left to `make test`"))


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


@pytest.fixture(scope="module")
def module_cluster(control_plane):
    """The same, for what a whole module shares. Its processes and objects end with the module."""
    cluster = Cluster(control_plane)
    yield cluster
    cluster.reset()


@pytest.fixture(scope="module")
def controllers(module_cluster):
    module_cluster.plane.start_controllers()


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
