"""The policy's own types, for tests that need no cluster."""

from datetime import UTC, datetime

import msgspec

from extender.policy.config.document import from_document
from extender.policy.model.node import Condition, Node
from extender.policy.model.pod import Owner, Pod, PodSpec
from extender.policy.model.report import SEVERITY, MemoryStatus, PoolStatus, PressureStatus, Report
from tests.support.wire import pool_object

NOW = 1_800_000_000.0


def a_config(**sections):
    return from_document(sections)


def a_node(name, cpus=10, **fields):
    defaults = {
        "uid": f"uid-{name}",
        "allocatable": {"cpu": cpus, "memory": 2.0**36, "pods": 110},
        "cpu_capacity": cpus,
        "conditions": {"Ready": Condition("True")},
    }
    return Node(name=name, **defaults | fields)


def a_pod(name, node="", *, cpu=0.1, app=None, running_for=None, **fields):
    """Its UID is its name. `app` makes it a replica of that Deployment."""
    since = NOW - (running_for or 0)
    defaults = {"uid": name, "requests": {"cpu": cpu} if cpu else {}, "created": since, "bound_at": since}
    if running_for is not None:
        defaults |= {"running_since": since, "ready_since": since, "start_time": since}
    if app:
        defaults |= {
            "owner": Owner("ReplicaSet", f"{app}-1", f"uid-{app}-1"),
            "workload": f"{fields.get('namespace', 'default')}/Deployment/{app}",
            "labels": {"app": app},
        }
    return changed(Pod(uid=name, name=name, node=node), **defaults | fields)


def changed(pod, **fields):
    """The fields may be the pod's own, or those of its spec."""
    of_spec = {name: fields.pop(name) for name in PodSpec.__struct_fields__ if name in fields}
    return msgspec.structs.replace(pod.with_spec(**of_spec), **fields)


def a_pool(load, size=10, **options):
    return msgspec.convert(pool_object(load, size, **options), PoolStatus)


def a_report(node, load=0.0, size=10, *, at=NOW, pools=None, node_uid="", clock_skew=0, memory=None, **pool):
    """`memory`: the working set, of 100 bytes."""
    pools = (a_pool(load, size, **pool),) if pools is None else tuple(pools)
    status = PressureStatus(
        sampled_at=datetime.fromtimestamp(at + clock_skew, UTC),
        source="test",
        level=max((each.level for each in pools), key=SEVERITY.get, default="Normal"),
        pressure=max((each.pressure for each in pools), default=0),
        pools=pools,
        memory=None if memory is None else MemoryStatus(allocatable=100, working_set=memory),
    )
    return Report(node=node, status=status, written_at=at, node_uid=node_uid)
