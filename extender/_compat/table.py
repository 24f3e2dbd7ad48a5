"""Each released name that has left its place, and where it is now. Paths are below `extender`.

A key is a module, `module:name` or `module:Class.member`, as the release had it. A module with no
successor (None) has only the names that are listed for it.
"""

MOVED: dict[str, str | None] = {
    # Modules
    "policy.collect": None,
    "policy.demand": None,
    "policy.load": None,
    "policy.collect.addresses": "policy.measure.sources.addresses",
    "policy.collect.estimate": "policy.measure.sources.estimate",
    "policy.collect.freshness": "policy.measure.sources.freshness",
    "policy.collect.readings": "policy.measure.sources.readings",
    "policy.collect.vetting": "policy.measure.sources.vetting",
    "policy.demand.activity": "policy.measure.kernel.activity",
    "policy.demand.layout": "policy.measure.kernel._layout",
    "policy.demand.model": "policy.measure.kernel.load",
    "policy.demand.numa": "policy.measure.kernel.numa",
    "policy.demand.occupancy": "policy.measure.kernel._occupancy",
    "policy.demand.possible": "policy.measure.possible",
    "policy.demand.sizes": "policy.measure.kernel._sizes",
    "policy.demand.waiting": "policy.measure.waiting",
    "policy.load.bounds": "policy.measure.bounds",
    "policy.load.plugin": "policy.measure.plugin",
    "policy.load.publishing": "policy.measure.publishing",
    "policy.load.ring": "policy.measure.ring",
    "policy.load.sample": "policy.measure.sample",
    "policy.overview": "policy.state.overview",
    "policy.placement.affinity": "policy.state._affinity",
    "policy.placement.board": "policy.state.board",
    "policy.placement.costs": "policy.state.costs",
    "policy.placement.decisions": "policy.state._decisions",
    "policy.placement.node_state": "policy.state.node_state",
    "policy.placement.replicas": "policy.state._replicas",
    "policy.placement.rows": "policy.state._rows",
    "policy.placement.table": "policy.state.table",
    "policy.eviction.heat": "_compat.heat",
    "policy.eviction.neighbours": "policy.scheduler.neighbours",
    "policy.eviction.node_index": "policy.scheduler.node_index",
    "policy.eviction.selector_index": "policy.scheduler.selector_index",
    # Names
    "policy.overview:view_node": "_compat.state:view_node",
    "policy.placement.placer:V": "_compat.placement:V",
    "runtime.config_file:read_yaml": "_compat.runtime:read_yaml",
    # Members
    "adapters.kube.snapshots:SnapshotFeed.snapshot": "_compat.adapters:snapshot",
    "policy.cluster.constraints:Constraints.has_preferences": "_compat.cluster:has_preferences",
    "policy.placement.node_state:NodeState.adopt_report": "_compat.state:adopt_report",
    "policy.placement.node_state:NodeState.judged_by": "_compat.state:judged_by",
    "policy.placement.scoring:Ranking.badness": "_compat.placement:badness",
    "policy.placement.scoring:Ranking.decisive": "_compat.placement:decisive",
    "policy.placement.scoring:Ranking.ratio_penalty": "_compat.placement:ratio_penalty",
    "policy.state.view:BoardView.evicted_from": "_compat.state:evicted_from",
}
