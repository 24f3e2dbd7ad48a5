"""Raising a pod's CPU requests in place, and putting them back."""

from collections.abc import Mapping
from typing import Any

import msgspec

from extender.adapters.kube.actions.adapter import ACTION_PARAMS, DONE, ActionAdapter, Answer, Marked, Reply
from extender.adapters.kube.client import STRATEGIC_PATCH, Client
from extender.adapters.kube.pods import PODS
from extender.policy.cluster.moves import still_raised
from extender.policy.config.eviction import EvictionConfig
from extender.policy.model.pod import BOOST_ANNOTATION, Pod
from extender.policy.relief.actions.boost import Boost
from extender.policy.units import parse_quantity

_GONE = Reply(Answer.GONE, "the pod has gone, or someone else has changed its request")


class BoostAdapter(ActionAdapter[Boost]):
    def _take(self, client: Client, step: Boost, config: EvictionConfig) -> Reply:
        """Writes the original requests on the pod first. It raises only what it could put back."""
        stored, changes = _StoredPod(client, step), step.containers.items()
        current = (
            {container.name: container.cpu_request for container in stored.pod.spec.containers}
            if stored.pod
            else {}
        )
        if any(current.get(name) != change.before for name, change in changes):
            return _GONE
        wanted = {name: change.wanted for name, change in changes}
        originals = {name: change.original for name, change in changes}
        if refusal := stored.try_resize(wanted) or stored.try_resize(originals):
            return refusal
        stored.annotate(msgspec.json.encode(step.containers).decode())
        stored.resize(wanted)
        return DONE

    def _end(self, client: Client, step: Boost) -> Reply:
        """A request that someone else has changed since is theirs, and stays."""
        stored = _StoredPod(client, step)
        if (pod := stored.pod) is None:
            return _GONE
        originals = {name: step.containers[name].original for name in still_raised(pod, step.containers)}
        if originals:
            if refusal := stored.try_resize(originals):
                return refusal
            stored.resize(originals)
        if BOOST_ANNOTATION in pod.annotations:
            stored.annotate(None)
        return DONE if originals else _GONE

    def leftovers(self, marked: Marked) -> list[Boost]:
        """Finds them by the pods' annotations, and in the ledger those that 0.3.0 made without one."""
        recorded = {boost.uid: boost for boost in marked.ledger.of(Boost)}
        found = []
        for pod in marked.pods:
            if BOOST_ANNOTATION in pod.annotations:
                found.append(Boost.noted_on(pod))
            elif pod.uid in recorded and still_raised(pod, recorded[pod.uid].containers):
                found.append(recorded[pod.uid])
        return found


class _StoredPod:
    """A pod in the API server. Each write fails if someone else has changed the pod since we read it."""

    def __init__(self, client: Client, boost: Boost) -> None:
        self._client = client
        self._path = PODS.path(boost.name, boost.namespace)
        raw = client.request("GET", self._path)
        self._object = msgspec.json.decode(raw)
        pod = PODS.decode(raw, 0.0).value
        self.pod: Pod | None = pod if pod and pod.uid == boost.uid else None

    def annotate(self, value: str | None) -> None:
        self._object = self._patch(self._path, {"annotations": {BOOST_ANNOTATION: value}})

    def resize(self, requests: Mapping[str, float]) -> None:
        self._object = self._patch(f"{self._path}/resize", {}, self._spec_with(requests))

    def try_resize(self, requests: Mapping[str, float]) -> Reply | None:
        """Returns a refusal if admission would change more, as a LimitRange newer than the pod does."""
        result = self._patch(f"{self._path}/resize", {}, self._spec_with(requests), dryRun="All")
        asked = {f"requests.cpu of {name}": round(cpus, 6) for name, cpus in requests.items()}
        expected, found = _resources(self._object) | asked, _resources(result)
        changed = sorted(key for key in expected.keys() | found.keys() if expected.get(key) != found.get(key))
        if not changed:
            return None
        return Reply(Answer.FORBIDDEN, f"a LimitRange or a webhook would also set {', '.join(changed)}")

    def _spec_with(self, requests: Mapping[str, float]) -> dict[str, object]:
        spec: dict[str, object] = {}
        for kind in ("initContainers", "containers"):
            names = (container["name"] for container in self._object["spec"].get(kind, ()))
            if named := [name for name in names if name in requests]:
                spec[kind] = [
                    {"name": name, "resources": {"requests": {"cpu": f"{round(requests[name] * 1000)}m"}}}
                    for name in named
                ]
        return spec

    def _patch(self, path: str, metadata: dict[str, object], spec: object = None, **params: str) -> Any:
        version = {"resourceVersion": self._object["metadata"]["resourceVersion"]}
        body = {"metadata": metadata | version, "spec": spec or {}}
        return self._client.json(
            "PATCH", path, body, params=ACTION_PARAMS | params, content_type=STRATEGIC_PATCH
        )


def _resources(pod: Any) -> dict[str, float]:
    """Returns every request and limit of the pod's containers, under a name for people."""
    return {
        f"{kind}.{resource} of {container['name']}": round(parse_quantity(amount), 6)
        for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
        for kind in ("requests", "limits")
        for resource, amount in container.get("resources", {}).get(kind, {}).items()
    }
