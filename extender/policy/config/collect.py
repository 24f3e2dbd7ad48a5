"""How `collect` reads the sources that need no agent."""

import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlsplit

from extender.policy.config.schema import Section, about, between, duration

_LABEL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
_HEADER_NAME = re.compile(r"[a-zA-Z0-9_-]+")
_PRINTABLE = re.compile(r"[ -~]*")


def url_problem(url: str) -> str:
    """Returns what is wrong with the URL, or an empty string. It never repeats a password."""
    if "@" in url:
        return "holds credentials, which would be logged; allowed: username with passwordFile"
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if usable and not re.search(r"[\s?#]", url):
        return ""
    return f"is {url!r}; allowed: http://HOST[:PORT][/PATH], or the same with https"


def _check(key: str, value: str, pattern: re.Pattern[str], allowed: str) -> None:
    if not pattern.fullmatch(value):
        raise ValueError(f"{key} is {value!r}; allowed: {allowed}")


class QueriesConfig(Section, frozen=True):
    """Null is the built-in query on cAdvisor's series, and an empty string is no query."""

    node_usage: (
        Annotated[
            str,
            about(
                "PromQL for the CPUs in use on each node. For every query, null means the built-in one, and "
                "an empty string switches it off."
            ),
        ]
        | None
    ) = None
    pod_usage: Annotated[str, about("PromQL for the CPUs in use by each `namespace` and `pod`.")] | None = (
        None
    )
    node_waiting: (
        Annotated[str, about("PromQL for the share of time in which threads wait on each node (PSI `some`).")]
        | None
    ) = None
    pod_waiting: (
        Annotated[str, about("PromQL for the share of time in which each pod's threads wait.")] | None
    ) = None
    sample_time: Annotated[str, about("PromQL for when each node was read, in Unix seconds.")] | None = None
    node_memory: Annotated[str, about("PromQL for each node's working set, in bytes.")] | None = None
    pod_memory: Annotated[str, about("PromQL for each pod's working set, in bytes.")] | None = None

    def __post_init__(self) -> None:
        if self.node_usage == "" and "" in (self.pod_usage, self.sample_time):
            raise ValueError("nodeUsage is empty; allowed: only while podUsage and sampleTime are not")


class PrometheusConfig(Section, frozen=True):
    url: Annotated[str, about("Where `/api/v1/query` is served. `--prometheus-url` overrides it.")] = ""
    node_label: Annotated[
        str, about("The label that holds a node's name or address. It is `$node` in queries.")
    ] = "instance"
    match_labels: Annotated[
        Mapping[str, str], about("Labels that every series must have. They are `$match` in queries.")
    ] = {}
    window: Annotated[
        float,
        duration(
            1, 3600, "How far back a query looks, which must span two scrapes. It is `$window` in queries."
        ),
    ] = 180.0
    queries: QueriesConfig = QueriesConfig()
    bearer_token_file: Annotated[str, about("A file with a bearer token, read at every poll.")] = ""
    username: Annotated[str, about("The user for basic authentication.")] = ""
    password_file: Annotated[str, about("A file with that user's password, read at every poll.")] = ""
    ca_file: Annotated[str, about("A PEM file with the CAs to trust instead of the system's.")] = ""
    tenant: Annotated[str, about("The tenant of a Mimir, Cortex or Thanos.")] = ""
    tenant_header: Annotated[str, about("The header that carries the tenant.")] = "X-Scope-OrgID"

    def __post_init__(self) -> None:
        if self.url and (problem := url_problem(self.url)):
            raise ValueError(f"url {problem}")
        _check("nodeLabel", self.node_label, _LABEL_NAME, "a Prometheus label name")
        for name in self.match_labels:
            _check("matchLabels", name, _LABEL_NAME, "Prometheus label names as keys")
        _check("tenant", self.tenant, _PRINTABLE, "printable ASCII")
        _check("tenantHeader", self.tenant_header, _HEADER_NAME, "an HTTP header name")
        if bool(self.username) != bool(self.password_file):
            raise ValueError("username and passwordFile: only one is set; allowed: both or neither")
        if self.username and self.bearer_token_file:
            raise ValueError("username and bearerTokenFile are both set; allowed: one of them")


class CollectConfig(Section, frozen=True):
    timeout: Annotated[float, duration(0.1, 600, "The longest that one reply from the source may take.")] = (
        20.0
    )
    max_reply_mebibytes: Annotated[int, between(1, 4096, "Larger replies from the source are refused.")] = 192
    pods_per_second: Annotated[
        int, between(1, 10_000_000, "Polls are spaced out so that at most this many pods a second are read.")
    ] = 10_000
    agent_silence: Annotated[
        float, duration(1, 3600, "`collect` takes over a node once its agent has been silent for this long.")
    ] = 120.0
    prometheus: PrometheusConfig = PrometheusConfig()
