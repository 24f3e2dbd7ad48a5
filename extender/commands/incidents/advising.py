"""What each workload of the record should request, checked against the cluster as it is now."""

from collections import defaultdict
from collections.abc import Sequence

from extender.adapters.history.live_cluster import LiveCluster
from extender.policy.assess.advice import Advice, Adviser
from extender.policy.assess.recommendations import recommend_request
from extender.policy.assess.series import Resources
from extender.policy.assess.usual_need import Sighting, usual_need
from extender.policy.incidents.needs import sightings_in
from extender.policy.incidents.record import Incident


def advice_on(workloads: Sequence[str], incidents: Sequence[Incident], cluster: LiveCluster) -> Advice:
    """Follows the order of `workloads`. `incidents` must be in order of time."""
    sightings, node_cpus = defaultdict[str, list[Sighting]](list), defaultdict[str, float](float)
    latest: dict[str, Resources] = {}
    replicas: dict[str, int] = {}
    for incident, part, sighting in sightings_in(incidents):
        sightings[part.workload].append(sighting)
        latest[part.workload] = Resources(part.request, part.limit)
        node_cpus[part.workload] = max(node_cpus[part.workload], incident.cpus)
        if part.replicas:
            replicas[part.workload] = part.replicas
    workloads = [workload for workload in workloads if workload in latest]
    if not workloads:
        return Advice([], [], [])
    templates = cluster.templates(workloads)
    replicas |= {name: template.replicas for name, template in templates.items() if template.replicas}
    needs = [
        recommend_request(
            name, usual_need(name, sightings[name], replicas.get(name)), latest[name], node_cpus[name]
        )
        for name in workloads
    ]
    namespaces = sorted({workload.partition("/")[0] for workload in workloads})
    return Adviser(templates, cluster.autoscalers(namespaces), replicas, cluster.rules(namespaces)).advise(
        needs
    )
