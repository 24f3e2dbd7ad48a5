"""A scene for each blocker, with the ways out that its advice names. A step is a function of a World."""

import re
from functools import reduce
from operator import methodcaller
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.config.document import from_document, to_document
from extender.policy.model.constraints import Constraints, PodTerm, Spread, Toleration
from extender.policy.model.node import Condition, Taint
from extender.policy.model.pod import EVICT_ANNOTATION, SAFE_VOLUMES_ANNOTATION, Owner
from extender.policy.model.quota import Quota
from extender.policy.model.selectors import NodeTerm, Requirement, selector_for
from extender.policy.model.volume import Volume
from extender.policy.model.workload import DisruptionBudget, Workload
from extender.policy.placement.scope import IGNORE_ANNOTATION
from extender.policy.relief.blockers import Obstacle
from extender.policy.relief.ledger import MOST_STEPS, BackOff, Ledger, State
from extender.policy.relief.planner import Plan
from extender.policy.relief.signals import SHIELD_TAINT, plan_signals
from tests.support.planning import World
from tests.support.thread_pools import Fleet
from tests.support.values import NOW, changed

HOG = "default/Deployment/hog"
# It comes with another blocker, which is the main one.
ACCOMPANYING = {"cannot-surge"}


def world_after(*steps):
    """At first `hog` starves on `hot`, has a sibling, and can move to `cool`."""
    world = World()
    world.add_hog()
    # A shield would get past some blockers, and would then be the advice.
    key("eviction.actions", ["evict", "shield"])(world)
    world.set(cannot_take=["shield"])
    together(*steps)(world)
    return world


def explained(scene):
    return Plan(scene.snapshot() if isinstance(scene, Fleet) else scene.snapshot, scene.now).examine("hot")


def obstacle_in(scene):
    """Returns the obstacle that the scene is about."""
    plan = explained(world_after(*scene.steps))
    if scene.reason not in ACCOMPANYING:
        return plan.main_obstacle
    (hog,) = (candidate for candidate in plan.candidates if candidate.pod.name == "hog")
    return next(
        Obstacle.of(found, hog.pod.full_name) for found in hog.blockers if found.reason == scene.reason
    )


def beside_a_job(replicas=1, eviction=None, **web):
    """The cluster cannot resize pods, so no boost stands in for the advice."""
    fleet = Fleet({"hot": 4, "idle": 16, "spare": 16}, eviction={"protect": {}, **(eviction or {})})
    fleet.known["can_resize"] = False
    fleet.add_deployment("web", replicas)
    for index in range(replicas):
        fleet.add(f"web-{index}", "hot", 1.5, app="web", **web)
    fleet.add("job", "hot", 0.1, 8, cpu=1, kind="Job")
    fleet.run(30).set_need("job", 8)
    return fleet.run(60, evicting=False)


def together(*steps):
    def step(world):
        for each in steps:
            each(world)

    return step


def do(method, *args, **options):
    return methodcaller(method, *args, **options)


def wait(seconds):
    return do("wait", seconds)


def known(**fields):
    return do("set", **fields)


def hog(**fields):
    """It and its sibling are made anew, with no other fields than these."""
    return together(do("remove", "hog"), do("remove", "hog-0", "home"), do("add_hog", **fields))


def change(name="hog", **fields):
    def step(world):
        pod = world.cluster.nodes[world.cluster.node_of(name)].pods[name]
        world.cluster.set_pod(changed(pod, **fields), world.now)

    return step


def annotate(key, value, name="hog"):
    def step(world):
        annotations = world.cluster.nodes["hot"].pods[name].annotations
        change(name, annotations={**annotations, key: value})(world)

    return step


def key(path, value):
    def step(world):
        document, (*sections, last) = to_document(world.cluster.config), path.split(".")
        reduce(dict.get, sections, document)[last] = value
        world.cluster.configure(from_document(document), world.now)

    return step


def group(**settings):
    return key("nodeGroups", [{"name": "all", "selector": {}, **settings}])


def background(load):
    def step(world):
        world.background["hot"] = load
        world.report("hot")

    return step


def deployment(replicas=2, **fields):
    return known(workloads={HOG: Workload(key=HOG, replicas=replicas, **{"allows_overlap": True, **fields})})


def volume(**fields):
    volumes = {"disk": Volume(name="disk", **fields)}
    return together(known(claims={"default/data": "disk"}, volumes=volumes), change(claims=("data",)))


def quota(resource, hard, used):
    return known(quotas=[Quota(namespace="default", name="q", hard={resource: hard}, used={resource: used})])


def guards(*allowed):
    """One PodDisruptionBudget for each number."""
    covering = {"namespace": "default", "selector": selector_for({"app": "hog"})}
    budgets = [DisruptionBudget(name=f"b{at}", allowed=each, **covering) for at, each in enumerate(allowed)]
    return known(disruption_budgets=budgets)


def set_taints(world):
    """As `evict` does before it plans."""
    world.add_node("hot", 20, taints=plan_signals(world.snapshot, world.now).taints_of("hot"))


def recorded(state, copies=1, ago=0, **fields):
    """The ledger holds the move that is planned now, but for `fields`. The pod stays."""

    def step(world):
        (intent,) = world.plan().moves
        entry = replace(intent, state=state, at=world.now - ago, **fields)
        others = (replace(entry, uid=f"{entry.uid}-{n}") for n in range(1, copies))
        world.set(ledger=Ledger().record([entry, *others]))

    return step


def earlier_move(state=State.UNVERIFIED, **options):
    """Of another replica, from a node that has gone since."""
    return recorded(state, **{"uid": "old", "name": "old", "node": "gone", "destination": "", **options})


fill_ledger = earlier_move(copies=MOST_STEPS, ago=601)


class Scene(NamedTuple):
    reason: str
    steps: list
    ways: dict  # for each alternative of its remedy, from some of the words to what they say to do


def opt_in(name="hog"):
    return {f'annotate the pod with {EVICT_ANNOTATION}: "true"': annotate(EVICT_ANNOTATION, "true", name)}


def setting(words, value):
    return {words: key(re.search(r"\w+(\.\w+)+", words)[0], value)}


def unprotect(name):
    return setting(f"turn eviction.protect.{name} off", False) | opt_in()


def variants(reason, ways, *causes):
    return [Scene(reason, [each], ways) for each in causes]


def budget(name):
    path = f"eviction.budgets.{name}"
    spent, raised = [earlier_move(), key(path, 1)], setting(f"raise {path}", 2)
    return [
        Scene(f"{name}-budget", spent, raised | {"wait for the next move": wait(600)}),
        Scene(f"{name}-budget", [key(path, 0)], raised),
    ]


def only_on(*names):
    return (NodeTerm((Requirement(HOST, "In", names),)),)


def nodes(names, load=0, **fields):
    return together(*(do("add_node", each, load, **fields) for each in names))


HOST = "kubernetes.io/hostname"
HOSTS = together(nodes(["hot"], 20, labels={HOST: "hot"}), nodes(["cool"], labels={HOST: "cool"}))
BIG = {"labels": {"node.kubernetes.io/instance-type": "big"}}
SURGE = key("eviction.actions", ["evict", "surge"])
ALONE = together(do("remove", "hog-0", "home"), deployment(1))
TOLERANT = change(constraints=Constraints(tolerations=(Toleration(operator="Exists"),)))
SECOND = together(key("eviction.topN", 1), do("add_hog", "next", 4))
FULL = do("add_node", "cool", 9)
REPORT = do("report", "hot")
THIRD = together(do("add_pod", "third", "home", app="hog"), deployment(3))
ENFORCE = together(group(mode="evict", managed=True), known(dry_run=False, ledger=Ledger()))
NEW_LEDGER = known(ledger_problem="", ledger=Ledger())
OWN_SCHEDULER = {"use a scheduler in eviction.schedulerNames": hog(scheduler_name="second")}
SHARED_POOL = {"run it in the share pool": hog()}
ADD_NODE = {"add a node that has room for it": do("add_node", "new")}
SHARED_VOLUME = {"move its data to a volume that is not local": volume()}
ZONE = "topology.kubernetes.io/zone"


def wanting(**constraints):
    return change(constraints=Constraints(**constraints))


def zones(**by_node):
    """Gives each node its host name and this zone."""
    return together(
        *(
            nodes([name], 20 if name == "hot" else 0, labels={HOST: name, ZONE: zone})
            for name, zone in by_node.items()
        )
    )


def new_node(zone="a", **fields):
    return do("add_node", "new", labels={HOST: "new", ZONE: zone}, **fields)


def near(app, key):
    return (PodTerm(key, selector_for({"app": app})),)


def stuck(*steps):
    """A scene of `no-destination`. Its last step is the ways out."""
    *causes, ways = steps
    return Scene("no-destination", causes, ways)


ONE_ZONE, TWO_ZONES = zones(hot="a", cool="a"), zones(hot="a", cool="b")
FILLED = do("add_node", "cool", 9, labels={HOST: "cool", ZONE: "a"})
A_TWIN = {"add a node that has room for it": new_node()}
COOL_AGAIN = do("add_node", "cool")
BESIDE_DB = together(do("add_pod", "db"), wanting(pod_affinity=near("db", HOST)))
PORT = {"host_ports": (("TCP", 80),)}
SMALL = {"cpu": 10, "memory": 100, "pods": 110}
NO_DESTINATION = [
    stuck(FULL, ADD_NODE),
    stuck(do("add_node", "cool", taints=(SHIELD_TAINT,)), ADD_NODE),
    stuck(do("add_node", "cool", cordoned=True), {"uncordon a node": COOL_AGAIN} | ADD_NODE),
    stuck(
        nodes(["cool", "home"], conditions={"Ready": Condition("False")}),
        {"get another node Ready": COOL_AGAIN} | ADD_NODE,
    ),
    stuck(do("report", "cool", at=NOW - 181), {"get the other nodes to report": do("report", "cool")}),
    stuck(
        TWO_ZONES,
        wanting(node_selector=selector_for({ZONE: "a"})),
        {"let its node selector or affinity match more nodes": wanting()},
    ),
    stuck(
        do("add_node", "cool", taints=(Taint("gpu", "NoSchedule"),)),
        {"let it tolerate the taints": wanting(tolerations=(Toleration("gpu", "Exists"),))},
    ),
    stuck(
        TWO_ZONES,
        volume(required_nodes=(NodeTerm((Requirement(ZONE, "In", ("a",)),)),)),
        {"a volume that more nodes can reach": volume()},
    ),
    stuck(ONE_ZONE, BESIDE_DB, {"make its pod affinity a preference": wanting()}),
    # The nodes are refused for want of CPU before their affinity is looked at.
    stuck(
        ONE_ZONE,
        FILLED,
        BESIDE_DB,
        {"make its pod affinity a preference, and then add a node": together(wanting(), new_node())},
    ),
    stuck(ONE_ZONE, FILLED, do("add_pod", "db"), wanting(pod_affinity=near("db", ZONE)), A_TWIN),
    stuck(
        ONE_ZONE,
        do("add_pod", "rival", "cool"),
        wanting(pod_anti_affinity=near("rival", HOST)),
        {"make the pod anti-affinity a preference": wanting()} | A_TWIN,
    ),
    stuck(
        ONE_ZONE,
        do("add_pod", "rival", "cool"),
        wanting(pod_anti_affinity=near("rival", ZONE)),
        {"make the pod anti-affinity a preference": wanting()},
    ),
    stuck(
        TWO_ZONES,
        do("add_pod", "twin", "cool", 1, app="hog"),
        wanting(spreads=(Spread(ZONE, 1, selector_for({"app": "hog"})),)),
        {"set its topology spread to ScheduleAnyway": wanting()},
    ),
    stuck(
        hog(**PORT), do("add_pod", "proxy", "cool", **PORT), {"run it without a host port": hog()} | ADD_NODE
    ),
    stuck(
        do("add_pod", "idle", "cool", 0.1, cpu=9.95),
        {"lower the CPU requests on another node": do("add_pod", "idle", "cool", 0.1, cpu=1)} | ADD_NODE,
    ),
    stuck(
        hog(requests={"cpu": 0.1, "memory": 101}),
        do("add_node", "cool", allocatable=SMALL),
        {"add a larger node": new_node(allocatable=SMALL | {"memory": 1000})},
    ),
    stuck(
        hog(requests={"cpu": 0.1, "example.com/gpu": 1}),
        {"has the devices that it requests": new_node(allocatable=SMALL | {"example.com/gpu": 1})},
    ),
    stuck(hog(load=12), {"add a larger node": nodes(["home"])}),  # it stands in for one, once uncordoned
]

SCENES = [
    Scene("disabled", [key("eviction.enabled", False)], setting("set eviction.enabled to true", True)),
    Scene("disabled", [key("load.enabled", False)], setting("set load.enabled to true", True)),
    Scene("disabled", [known(cannot_take=["evict", "shield"])], {"grant the right": known(cannot_take=[])}),
    Scene("disabled", [key("eviction.actions", ["surge"])], setting("eviction.actions", ["surge", "evict"])),
    Scene("mode", [key("mode", "steer")], {"set mode: evict": key("mode", "evict")}),
    Scene("mode", [group(mode="steer")], {"set mode: evict in the node's group": ENFORCE}),
    Scene("mode", [group(managed=False)], {"with managed: true and mode: evict": ENFORCE}),
    Scene(
        "mode",
        [background(15), known(dry_run=True), recorded(State.REHEARSED)],
        {"run evict without --dry-run": ENFORCE},
    ),
    Scene("paused", [known(paused=True)], {"run pressure-extender resume": known(paused=False)}),
    Scene(
        "ledger-unreadable",
        [known(ledger_problem="too new")],
        {
            "delete the ledger's ConfigMap": NEW_LEDGER,
            "run the release that wrote it": known(ledger_problem=""),
        },
    ),
    Scene(
        "mistyped-scope",
        [key("eviction.scope.excludeNamespaces", ["a,b"])],
        {"correct the key in the config": key("eviction.scope.excludeNamespaces", ["a", "b"])},
    ),
    Scene("ledger-full", [fill_ledger], {"wait for old actions to expire": wait(300)}),
    Scene(
        "not-hard",
        [do("report", "hot", level="Soft")],
        {"do nothing, as a heavy overload that lasts makes the pool Hard, and moves then begin": wait(30)},
    ),
    Scene(
        "stale-report",
        [do("report", "hot", at=NOW - 60)],
        {"agent running": REPORT, "read the node more often": REPORT},
    ),
    Scene(
        "recovering",
        [background(5), do("add_hog", "going", 12, terminating=True)],
        {"wait and see": together(do("remove", "going"), wait(30))},
    ),
    Scene(
        "start-up-burst",
        [background(5), do("add_hog", "starting", 9, running_for=0)],
        {"wait until the starting pods have been Ready for eviction.minPodAge": wait(120)},
    ),
    Scene(
        "awaiting-samples",
        [SECOND, recorded(State.TAKEN), change(terminating=True), wait(60)],
        {"has gone and the node has reported again": together(do("remove", "hog"), do("review"), wait(5))},
    ),
    Scene(
        "cool-down",
        [SECOND, do("evict"), wait(10)],
        {"wait": wait(20)} | setting("lower eviction.coolDown", "5s"),
    ),
    *budget("cluster"),
    *budget("namespace"),
    *budget("workload"),
    *variants(
        "circuit-breaker",
        {"add nodes like this one": nodes("xyz", **BIG)} | setting("raise eviction.breaker.maxHotShare", 1),
        nodes("ab", 12),
        together(nodes(["hot"], 20, **BIG), nodes("ab", 12, **BIG), nodes("cd", **BIG)),
    ),
    Scene(
        "no-pod-loads",
        [do("report", "hot", {}, load=25, usage=10, level="Hard")],
        {"run the agent": REPORT, "give collect a source that measures them": REPORT},
    ),
    Scene(
        "bare-pod", [hog(app=None)], {"Deployment with two or more replicas": together(hog(), deployment())}
    ),
    Scene(
        "opted-out",
        [annotate(EVICT_ANNOTATION, "false")],
        {f"remove its {EVICT_ANNOTATION}": change(annotations={})},
    ),
    Scene("skipped-pool", [hog(pool="dedicated")], SHARED_POOL | setting("out of load.skipPools", [])),
    Scene("skipped-pool", [hog(pool="isolation-1")], SHARED_POOL),
    Scene(
        "namespace-scope",
        [key("eviction.scope.namespaces", ["other"])],
        setting("add its namespace to eviction.scope.namespaces", ["other", "default"]),
    ),
    Scene(
        "namespace-scope",
        [key("eviction.scope.excludeNamespaces", ["default"])],
        setting("take its namespace out of eviction.scope.excludeNamespaces", []),
    ),
    Scene(
        "other-scheduler",
        [key("eviction.schedulerNames", ["second"])],
        OWN_SCHEDULER
        | {
            "lift what keeps a shield off its node": known(cannot_take=[]),
            "set eviction.taint.effect to NoSchedule": together(
                key("eviction.taint.effect", "NoSchedule"), set_taints
            ),
        },
    ),
    Scene("other-scheduler", [key("eviction.schedulerNames", ["second"]), TOLERANT], OWN_SCHEDULER),
    Scene("not-steered", [key("placement.shadow", True)], setting("turn placement.shadow off", False)),
    *variants(
        "not-steered",
        {"have placement's namespaces, labels and schedulerNames include the pod": key("placement", {})},
        key("placement.namespaces", ["other"]),
        key("placement.excludeLabels", {"app": "hog"}),
        key("placement.schedulerNames", ["second"]),
    ),
    Scene(
        "not-steered",
        [annotate(IGNORE_ANNOTATION, "true")],
        {f"remove its {IGNORE_ANNOTATION}": change(annotations={})},
    ),
    Scene("host-path", [hog(volume_kinds=frozenset({"hostPath"}))], unprotect("hostPath")),
    Scene(
        "local-volume",
        [HOSTS, volume(local=True, required_nodes=only_on("hot", "cool"))],
        SHARED_VOLUME | unprotect("localVolumes"),
    ),
    Scene(
        "empty-dir",
        [key("eviction.protect.emptyDir", True), hog(volume_kinds=frozenset({"emptyDir"}))],
        unprotect("emptyDir"),
    ),
    Scene(
        "empty-dir",
        [hog(disk_volumes=frozenset({"data"}), owner=Owner("StatefulSet", "hog"))],
        {"mark the volume as safe": annotate(SAFE_VOLUMES_ANNOTATION, "cache, data")} | opt_in(),
    ),
    Scene(
        "scheduler-down",
        [hog(scheduler_name="pressure-extender"), known(second_scheduler_problem="it has no leader")],
        {"get its scheduler running": known(second_scheduler_problem="")},
    ),
    Scene(
        "scheduler-down",
        [do("add_pod", "ignored", "", awaits_verdict=True)],
        {"get its scheduler running": do("add_pod", "ignored", "", unschedulable=True)},
    ),
    Scene(
        "replacement-missing",
        [earlier_move(State.TAKEN, missing="its replacement is refused")],
        {"remove what keeps the new pod": together(do("add_replacement", "hog", "home"), wait(30))},
    ),
    Scene("job", [hog(owner=Owner("Job", "hog"))], unprotect("jobs")),
    Scene(
        "unknown-controller",
        [hog(owner=Owner("PodSet", "hog", group="example.com"))],
        setting("add its controller's kind to eviction.replacingKinds", ["PodSet"]) | opt_in(),
    ),
    Scene("gang", [hog(has_scheduling_group=True)], unprotect("groups")),
    Scene("depended-on", [hog(labels={"spark-role": "driver"})], unprotect("groups")),
    Scene(
        "only-replica",
        [ALONE, deployment(1, allows_overlap=False)],
        {"run a second replica": together(do("add_hog"), deployment(2))} | opt_in(),
    ),
    Scene(
        "rolling-out", [deployment(rolling_out=True)], {"get the rollout to finish": deployment()} | opt_in()
    ),
    Scene("scaling-up", [deployment(3, created=2)], {"get the new replicas to start": THIRD} | opt_in()),
    # With 1 of 2 Ready the pod is also the only Ready one, but a second replica exists already.
    Scene(
        "short-of-replicas",
        [deployment(allows_overlap=False), change("hog-0", ready_since=None)],
        {"repair the replicas": change("hog-0", ready_since=NOW)} | opt_in(),
    ),
    Scene(
        "min-pod-age",
        [hog(running_for=60)],
        {"wait": wait(60)} | setting("lower eviction.minPodAge", "1m") | opt_in(),
    ),
    Scene(
        "min-pod-age",
        [change(ready_since=None, running_since=NOW - 60), key("eviction.protect.unsettledWorkloads", False)],
        {"get it Ready": change(ready_since=NOW - 120)} | opt_in(),
    ),
    Scene(
        "label-scope",
        [key("eviction.scope.labels", {"tier": "web"})],
        {"every label in eviction.scope.labels": change(labels={"tier": "web"})} | opt_in(),
    ),
    Scene(
        "label-scope",
        [key("eviction.scope.excludeLabels", {"app": "hog"})],
        {"no label that is in eviction.scope.excludeLabels": change(labels={})} | opt_in(),
    ),
    Scene(
        "namespace-scope",
        [
            key("eviction.scope.excludeNamespaceLabels", {"tier": "gold"}),
            known(namespaces={"default": {"tier": "gold"}}),
        ],
        {"no label that is in eviction.scope.excludeNamespaceLabels": known(namespaces={"default": {}})},
    ),
    Scene(
        "priority-scope",
        [hog(priority=7), key("eviction.scope.maxPriority", 0)],
        setting("raise eviction.scope.maxPriority to the pod's priority", 7),
    ),
    Scene(
        "ecosystem-opt-out",
        [annotate("karpenter.sh/do-not-disrupt", "true")],
        unprotect("ecosystemAnnotations"),
    ),
    Scene("disruption-budget", [guards(0)], {"let its PodDisruptionBudget allow a disruption": guards(1)}),
    Scene("disruption-budget", [guards(1, 1)], {"let only one PodDisruptionBudget cover it": guards(1)}),
    Scene(
        "awaiting-outcome",
        [earlier_move(State.TAKEN, starved=False), do("review")],
        {"wait to see": wait(300)},
    ),
    Scene(
        "backed-off",
        [known(ledger=Ledger(back_offs={HOG: BackOff(1, NOW + 600)}))],
        {"back-off to end": wait(600)},
    ),
    Scene(
        "refused",
        [recorded(State.REFUSED, until=NOW + 30, refusal="a webhook denied it")],
        {"wait for the next try": wait(30)},
    ),
    *(
        Scene("cannot-surge", [ALONE, SURGE, cause], {words: cure})
        for cause, words, cure in [
            (deployment(1, allows_overlap=False), "the strategy RollingUpdate", deployment(1)),
            (deployment(1, rolling_out=True), "get the rollout to finish", deployment(1)),
            (volume(single_node=True), "a ReadWriteMany volume", volume()),
        ]
    ),
    *NO_DESTINATION,
    Scene("pinned", [deployment(node_name="hot")], {"take nodeName out": deployment()}),
    Scene(
        "pinned",
        [hog(constraints=Constraints(node_selector=selector_for({HOST: "hot"})))],
        {"selector or affinity match more nodes": hog()},
    ),
    Scene(
        "pinned",
        [volume(required_nodes=only_on("gone"))],
        {"a volume that more nodes can reach": volume()},
    ),
    Scene(
        "pinned",
        [volume(single_node=True), do("add_pod", "backup", claims=("data",))],
        {"a claim that no other pod uses": change("backup", claims=())},
    ),
    Scene("not-replaceable", [quota("pods", 2, 2)], {"raise its ResourceQuota": quota("pods", 3, 2)}),
    Scene(
        "not-replaceable",
        [quota("limits.memory", 8, 0)],
        {"each request and limit": hog(limits={"memory": 1})},
    ),
    Scene(
        "not-replaceable",
        [hog(priority_class="high"), known(priority_classes={"low"})],
        {"restore its PriorityClass": known(priority_classes={"low", "high"})},
    ),
    Scene(
        "unknown-constraint",
        [hog(has_resource_claims=True)],
        {"move it by hand": together(change(node="cool"), wait(5))},
    ),
]
