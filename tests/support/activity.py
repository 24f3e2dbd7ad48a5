"""What the agent reads from a node, built in few words."""

from extender.policy.measure.kernel.activity import ContainerActivity, NodeActivity, PodActivity


def container(usage=0.0, waiting=0.0, cpus=(0, 1), quota=None):
    return ContainerActivity(cpus=frozenset(cpus), usage=usage, waiting=waiting, quota=quota)


def pod(uid, *containers, **options):
    return PodActivity(uid=uid, containers=containers, **options)


def node(*pods, idle=(0.0, 0.0), ceiling=None):
    """`idle` has an entry for each CPU."""
    return NodeActivity(
        cpus=frozenset(range(len(idle))), idle=dict(enumerate(idle)), pods=pods, ceiling=ceiling
    )
