from extender.adapters.kube.ledger import LEDGER_NAME, StoredLedger, read_ledger, set_paused, write_ledger
from extender.adapters.kube.reports import REPORTS
from extender.policy.relief.actions.evict import Eviction
from extender.policy.relief.ledger import Ledger, State
from extender.sandbox.control_plane import CRDS, shipped
from tests.support.helm import HELM_VERSION
from tests.support.installing import NAMESPACE, OURS, ROOT, documented_commands
from tests.support.releases import Release


def test_the_documented_commands_adopt_a_kustomize_install_with_its_ledger(installation):
    installation.apply(ROOT / "manifests/second-scheduler")
    installation.add_node("a")
    installation.report("a")
    past = {"uid": "a", "namespace": "shop", "name": "web-0", "node": "a", "pool": "share", "workload": "web"}
    ledger = Ledger(steps=(Eviction(**past, at=1, until=2, state=State.HELPED),))
    write_ledger(installation.client, LEDGER_NAME, StoredLedger(), ledger)
    set_paused(installation.client, True)
    before = read_ledger(installation.client)
    release = Release(installation, namespace=NAMESPACE)
    secrets = f"/api/v1/namespaces/{NAMESPACE}/secrets"
    installation.exits.callback(installation.client.delete, secrets)
    files = {
        "charts/pressure-extender": ROOT / "charts/pressure-extender",
        "values.yaml": installation.plane.write("values", {"mode": "evict"}),
    }

    for program, *words in documented_commands("install.md", "Adopt a Kustomize install"):
        if program == "kubectl":
            installation.kubectl(*words)
        else:
            known = (
                each for each in words if each != "--force-conflicts" or not HELM_VERSION.startswith("3")
            )
            release.helm(*(files.get(each, each) for each in known))

    assert read_ledger(installation.client) == before
    assert REPORTS.get(installation.client, "a")
    crd = installation.client.get(f"{CRDS}/nodepressures.cpu.pressure-extender")
    assert crd["spec"]["versions"] == shipped("manifests/crd/nodepressure.crd.yaml")["spec"]["versions"]
    evictor = release.workloads()["pressure-extender"]["spec"]["template"]["spec"]
    assert [each["name"] for each in evictor["containers"]] == ["evict"]
    kinds = "all,configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,crds"
    not_helms = f"--selector={OURS},app.kubernetes.io/managed-by!=Helm"
    assert installation.kubectl("get", kinds, "--all-namespaces", not_helms, "-o=name").stdout == ""
