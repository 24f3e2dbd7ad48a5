"""A scene for each blocker, with the ways out that its advice names. A step is a function of a World."""

import re
from functools import reduce
from operator import methodcaller
from typing import NamedTuple

from msgspec.structs import replace

from extender.policy.config.document import from_document, to_document
from extender.policy.model.constraints import Constraints, Toleration
from extender.policy.model.pod import EVICT_ANNOTATION, SAFE_VOLUMES_ANNOTATION, Owner
from extender.policy.model.quota import Quota
from extender.policy.model.selectors import NodeTerm, Requirement, selector_for
from extender.policy.model.volume import Volume
from extender.policy.model.workload import DisruptionBudget, Workload
from extender.policy.placement.scope import IGNORE_ANNOTATION
from extender.policy.relief.ledger import MOST_STEPS, BackOff, Ledger, State
from extender.policy.relief.signals import plan_signals
from tests.support.planning import World
from tests.support.values import NOW, changed

HOG = "default/Deployment/hog"


def world_after(*steps):
    """At first `hog` starves on `hot`, has a sibling, and can move to `cool`."""
    world = World()
    world.add_hog()
    # A shield would get past some blockers, and would then be the advice.
    key("eviction.actions", ["evict", "shield"])(world)
    world.set(cannot_take=["shield"])
    together(*steps)(world)
    return world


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
    ways: dict  # from the words of an alternative to what they say to do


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
        Scene(f"{name}-budget", spent, raised | {"wait if it is above 0": wait(600)}),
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
SWITCH_ON = together(key("eviction.enabled", True), key("load.enabled", True))
NEW_LEDGER = known(ledger_problem="", ledger=Ledger())
OWN_SCHEDULER = {"use a scheduler in eviction.schedulerNames": hog(scheduler_name="second")}
SHARED_POOL = {"run it in the share pool": hog()}
ADD_NODE = {"add a node that has room for it": do("add_node", "new")}
SHARED_VOLUME = {"move its data to a volume that is not local": volume()}
RAISE_QUOTA = "raise the quota and give the pod each request and limit that it counts"

SCENES = [
    *variants(
        "disabled",
        {"set eviction.enabled and load.enabled to true": SWITCH_ON},
        key("eviction.enabled", False),
        key("load.enabled", False),
    ),
    Scene("disabled", [key("eviction.actions", ["surge"])], setting("eviction.actions", ["surge", "evict"])),
    Scene("mode", [key("mode", "steer")], {"set mode: evict": key("mode", "evict")}),
    *variants(
        "mode",
        {"in the node's group if it has one, with managed: true": ENFORCE},
        group(mode="steer"),
        group(managed=False),
    ),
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
        {"correct that key in the config": key("eviction.scope.excludeNamespaces", ["a", "b"])},
    ),
    Scene("ledger-full", [fill_ledger], {"wait for old evictions to expire": wait(300)}),
    Scene("not-hard", [do("report", "hot", level="Soft")], {"wait until the node's pool is Hard": wait(30)}),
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
        setting("take it out of eviction.scope.excludeNamespaces", []),
    ),
    Scene(
        "other-scheduler",
        [key("eviction.schedulerNames", ["second"])],
        OWN_SCHEDULER
        | {
            "allow a shield": known(cannot_take=[]),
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
        {f"remove any {IGNORE_ANNOTATION}": change(annotations={})},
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
        {"name the volume": annotate(SAFE_VOLUMES_ANNOTATION, "cache, data")} | opt_in(),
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
        {"have a second replica Ready": together(do("add_hog"), deployment(2))} | opt_in(),
    ),
    Scene(
        "rolling-out", [deployment(rolling_out=True)], {"get the rollout to finish": deployment()} | opt_in()
    ),
    Scene("scaling-up", [deployment(3, created=2)], {"wait for the new replicas": THIRD} | opt_in()),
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
    *variants(
        "label-scope",
        {"every label in eviction.scope.labels and none in": change(labels={"tier": "web"})} | opt_in(),
        key("eviction.scope.labels", {"tier": "web"}),
        key("eviction.scope.excludeLabels", {"app": "hog"}),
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
    *variants(
        "disruption-budget",
        {"exactly one PodDisruptionBudget cover it, and allow": guards(1)},
        guards(0),
        guards(1, 1),
    ),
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
    Scene("refused", [recorded(State.REFUSED, until=NOW + 30)], {"wait for the next try": wait(30)}),
    *(
        Scene("cannot-surge", [ALONE, SURGE, cause], {words: cure})
        for cause, words, cure in [
            (deployment(1, allows_overlap=False), "a strategy that stops the old pod first", deployment(1)),
            (deployment(1, rolling_out=True), "an unfinished rollout", deployment(1)),
            (volume(single_node=True), "a ReadWriteOnce volume", volume()),
        ]
    ),
    Scene("no-destination", [FULL], ADD_NODE),
    Scene("pinned", [deployment(node_name="hot")], {"a nodeName": deployment()}),
    Scene(
        "pinned",
        [hog(constraints=Constraints(node_selector=selector_for({HOST: "hot"})))],
        {"a selector or affinity": hog()},
    ),
    Scene(
        "pinned",
        [volume(required_nodes=only_on("gone"))],
        {"a volume that no other node can reach": volume()},
    ),
    Scene(
        "pinned",
        [volume(single_node=True), do("add_pod", "backup", claims=("data",))],
        {"a ReadWriteOnce claim that it shares": change("backup", claims=())},
    ),
    Scene("not-replaceable", [quota("pods", 2, 2)], {RAISE_QUOTA: quota("pods", 3, 2)}),
    Scene("not-replaceable", [quota("limits.memory", 8, 0)], {RAISE_QUOTA: hog(limits={"memory": 1})}),
    Scene(
        "not-replaceable",
        [hog(priority_class="high"), known(priority_classes={"low"})],
        {"restore the PriorityClass": known(priority_classes={"low", "high"})},
    ),
    Scene(
        "unknown-constraint",
        [hog(has_resource_claims=True)],
        {"move it by hand": together(change(node="cool"), wait(5))},
    ),
]
