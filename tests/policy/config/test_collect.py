import pytest

from extender.errors import ConfigError
from tests.support.values import a_config


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"url": "prometheus:9090"}, "url is 'prometheus:9090'; allowed: http://"),
        ({"url": "http://prometheus:port"}, "url is"),
        ({"url": "http://me:hunter2@prometheus"}, "url holds credentials"),
        ({"nodeLabel": "a) or (b"}, "nodeLabel is"),
        ({"matchLabels": {"a=": "b"}}, "matchLabels is"),
        ({"tenant": "a\nb"}, "tenant is"),
        ({"username": "me"}, "username and passwordFile"),
        ({"username": "me", "passwordFile": "p", "bearerTokenFile": "t"}, "username and bearerTokenFile"),
        ({"queries": {"nodeUsage": "", "podUsage": ""}}, "queries.nodeUsage is empty"),
    ],
)
def test_a_prometheus_setting_that_cannot_work_is_refused_by_name(keys, complaint):
    with pytest.raises(ConfigError) as refusal:
        a_config(collect={"prometheus": keys})
    assert f"collect.prometheus.{complaint}" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
