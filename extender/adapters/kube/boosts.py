"""Raising a pod's CPU requests in place, and putting them back."""

from collections.abc import Callable, Mapping

from extender.adapters.kube.client import STRATEGIC_PATCH, Client
from extender.adapters.kube.evictions import ACTION_PARAMS, Answer, Reply, reply_to
from extender.adapters.kube.pods import PODS
from extender.adapters.kube.resource import metadata_of
from extender.policy.cluster.pod import Pod
from extender.policy.eviction.ledger import Boost
from extender.policy.state.moves import still_raised


def serves_resize(client: Client) -> bool:
    return any(each["name"] == "pods/resize" for each in client.get("/api/v1")["resources"])


def request_boost(client: Client, boost: Boost) -> Reply:
    def wanted(pod: Pod) -> dict[str, float]:
        planned_on = {(name, each.before) for name, each in boost.containers.items()}
        unchanged = planned_on <= {(each.name, each.cpu_request) for each in pod.containers}
        return {name: each.wanted for name, each in boost.containers.items()} if unchanged else {}

    return _resize(client, boost, wanted)


def put_back(client: Client, boost: Boost) -> Reply:
    """A request that someone else has changed since is theirs."""
    return _resize(
        client,
        boost,
        lambda pod: {name: boost.containers[name].original for name in still_raised(pod, boost.containers)},
    )


def _resize(client: Client, boost: Boost, requests_of: Callable[[Pod], Mapping[str, float]]) -> Reply:
    def call() -> Reply | None:
        raw = client.request("GET", path := PODS.path(boost.name, boost.namespace))
        pod = PODS.decode(raw, 0.0).value
        if pod is None or pod.uid != boost.uid or not (requests := requests_of(pod)):
            return Reply(Answer.GONE, "the pod has gone, or someone else has changed its request")
        spec: dict[str, list[object]] = {}
        for each in pod.containers:
            if each.name in requests:
                resources = {"requests": {"cpu": f"{round(requests[each.name] * 1000)}m"}}
                listed = spec.setdefault("initContainers" if each.sidecar else "containers", [])
                listed.append({"name": each.name, "resources": resources})
        body = {"metadata": {"resourceVersion": metadata_of(raw).resource_version}, "spec": spec}
        client.request("PATCH", f"{path}/resize", body, params=ACTION_PARAMS, content_type=STRATEGIC_PATCH)
        return None

    return reply_to(call)
