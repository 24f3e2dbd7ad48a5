"""Lifting the taints that an `evict` has left, when only a dry run has taken its place."""

import logging

from extender.adapters.kube.client import Client
from extender.adapters.kube.feed import BoardFeed
from extender.adapters.kube.node_signals import set_taint
from extender.commands.evict._objections import evict_runs
from extender.policy.eviction.taints import our_taints

log = logging.getLogger(__name__)


def sweep_taints(client: Client, feed: BoardFeed) -> None:
    tainted = [node.name for node in feed.nodes.items.copy().values() if our_taints(node)]
    for name in tainted if tainted and not evict_runs(client) else ():
        if set_taint(client, name, None):
            log.info("lifted the taint of %s", name)
