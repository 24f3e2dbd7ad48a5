"""Which version of metrics.k8s.io is read. A stand-in answers as the API server's aggregation layer does."""

import json
from types import SimpleNamespace

import pytest

from extender.adapters.kube.client import Client
from extender.adapters.sources.metrics_server import MetricsServer
from extender.adapters.sources.source import Poll
from extender.errors import ExtenderError
from extender.policy.measure.sources.readings import KnownNode
from tests.support.monitoring import http_server
from tests.support.values import a_config

NODE = {"metadata": {"name": "a"}, "timestamp": "2026-01-01T00:00:00Z", "usage": {"cpu": "2"}}


@pytest.fixture
def poll(tmp_path):
    """Polls a cluster that gives these statuses, and 404 for other versions. Returns the versions asked."""
    cluster = SimpleNamespace()

    def answer(request):
        version, plural = request.path.removeprefix("/apis/metrics.k8s.io/").split("/")
        cluster.asked.append(version)
        return cluster.statuses.get(version, 404), {"items": [NODE] if plural == "nodes" else []}

    def poll(**statuses):
        cluster.statuses, cluster.asked = statuses, []
        nodes = {"a": KnownNode("a", 4)}
        assert source.read(Poll(a_config().collect, nodes, {}, lambda *_: True, pytest.fail))["a"].usage == 2
        return cluster.asked

    with http_server(answer) as port:
        kubeconfig = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        }
        (path := tmp_path / "kubeconfig").write_text(json.dumps(kubeconfig))
        source = MetricsServer(Client(str(path)))
        yield poll


def test_v1_is_preferred(poll):
    assert poll(v1=200, v1beta1=200) == ["v1", "v1"]


@pytest.mark.parametrize("gone", [404, 503])
def test_no_poll_is_lost_to_an_upgrade_or_its_rollback(poll, gone):
    assert poll(v1=gone, v1beta1=200) == ["v1", "v1beta1", "v1beta1"]
    assert poll(v1=gone, v1beta1=200) == ["v1beta1", "v1beta1"]
    assert poll(v1=200, v1beta1=gone) == ["v1beta1", "v1", "v1"]
    assert poll(v1=gone, v1beta1=200) == ["v1", "v1beta1", "v1beta1"]


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_the_version_that_is_down_is_named_and_not_the_one_that_is_absent(poll, version):
    with pytest.raises(ExtenderError, match=f"is down: GET /apis/metrics.k8s.io/{version}/nodes.*503"):
        poll(**{version: 503})


def test_a_missing_right_is_not_taken_for_a_missing_version(poll):
    with pytest.raises(ExtenderError, match=r"^GET .*403"):
        poll(v1=403, v1beta1=200)
