"""The schema of the chart's values. Kubernetes' own structures are left for the API server to check."""

from typing import get_args

from charts.config_schema import Schema, config_schema
from extender.policy.config.groups import ModeName

_STRING: Schema = {"type": "string"}
_BOOLEAN: Schema = {"type": "boolean"}
_MAPPING: Schema = {"type": ["object", "null"]}
_STRINGS: Schema = _MAPPING | {"additionalProperties": {"type": ["string", "null"]}}
_LIST: Schema = {"type": ["array", "null"], "items": {"type": "object"}}
_REPLICAS: Schema = {"type": "integer", "minimum": 0}


def _keys(**properties: Schema) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


_ACCOUNT = _keys(annotations=_STRINGS)
_PORT: Schema = {"type": "integer", "minimum": 1, "maximum": 65535}


def _one_of(*values: object) -> Schema:
    return {"enum": list(values)}


def _image() -> Schema:
    return _keys(
        repository=_STRING | {"pattern": "^([^@]*/)?[^/:@]+$"},  # a tag or a digest has a key of its own
        tag=_STRING,
        digest=_STRING | {"pattern": "^(sha256:[0-9a-f]{64})?$"},
        pullPolicy=_one_of("Always", "IfNotPresent", "Never"),
    ) | {"required": ["repository", "pullPolicy"]}


def _pod(**more: Schema) -> Schema:
    return _keys(
        resources=_keys(requests=_MAPPING, limits=_MAPPING, claims=_LIST) | _MAPPING,
        nodeSelector=_STRINGS,
        tolerations=_LIST,
        affinity=_MAPPING,
        topologySpreadConstraints=_LIST,
        podLabels=_STRINGS,
        podAnnotations=_STRINGS,
        podSecurityContext=_MAPPING,
        securityContext=_MAPPING,
        serviceAccount=_ACCOUNT,
        dnsPolicy=_one_of("ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"),
        dnsConfig=_MAPPING,
        terminationGracePeriodSeconds=_REPLICAS,
        extraArgs={"type": ["array", "null"], "items": _STRING},
        extraEnv=_LIST,
        extraEnvFrom=_LIST,
        extraVolumes=_LIST,
        extraVolumeMounts=_LIST,
        **more,
    ) | {"required": [key for key in more if key == "replicas"]}  # left blank, it would render as 0


def _process(**more: Schema) -> Schema:
    """Not a hook, whose Job would never end beside another container."""
    return _pod(extraContainers=_LIST, **more)


def values_schema() -> Schema:
    values = _keys(
        source=_one_of("agent", "metrics-server", "prometheus"),
        steering=_one_of("second-scheduler", "default-scheduler", "taints", "none"),
        mode=_one_of(*get_args(ModeName)),
        config=config_schema(),
        image=_image(),
        imagePullSecrets=_LIST,
        commonLabels=_STRINGS,
        commonAnnotations=_STRINGS,
        podLabels=_STRINGS,
        podAnnotations=_STRINGS,
        podSecurityContext=_MAPPING,
        securityContext=_MAPPING,
        serviceAccount=_ACCOUNT,
        priorityClassName=_STRING,
        logLevel=_one_of("debug", "info", "warning"),
        logFormat=_one_of("text", "json"),
        agent=_process(updateStrategy=_MAPPING),
        collect=_process(replicas=_REPLICAS),
        evict=_process(replicas=_REPLICAS, rehearse=_BOOLEAN),
        scheduler=_process(replicas=_REPLICAS, image=_image(), profile=_MAPPING),
        serve=_process(port=_PORT, metricsPort=_PORT),
        optIn=_one_of("auto", "v1", "v1beta1", "kyverno", "none"),
        podDisruptionBudget=_keys(
            enabled=_BOOLEAN,
            maxUnavailable={"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+%$"},
        ),
        hooks=_pod(guard=_BOOLEAN, cleanup=_BOOLEAN),
        monitoring=_keys(
            podMonitor=_keys(enabled=_BOOLEAN, labels=_STRINGS, interval=_STRING),
            rules=_keys(enabled=_BOOLEAN, labels=_STRINGS),
            dashboard=_keys(enabled=_BOOLEAN, labels=_STRINGS, annotations=_STRINGS),
        ),
        networkPolicy=_keys(enabled=_BOOLEAN, egress=_LIST, **{"from": _LIST}),
        openshift=_one_of("auto", True, False),
        # Helm adds `global` to a chart that is another's dependency, and `enabled` is the usual condition.
        enabled=_BOOLEAN,
        **{"global": _MAPPING},
    )
    required = ["source", "steering", "mode", "optIn", "logLevel", "logFormat", "hooks", "monitoring"]
    return {"$schema": "http://json-schema.org/draft-07/schema#", **values, "required": required}
