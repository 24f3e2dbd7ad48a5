import pytest

from extender.adapters.cgroup.kubepods import choose, find_kubepods
from extender.errors import ExtenderError
from tests.support.fake_cgroups import FakeKernel

LAYOUTS = {
    "cgroupfs": ["kubepods/podaa-1/c", "kubepods/burstable/podbb-2/c"],
    "nested": ["a/b/kubepods/podaa-1/c", "a/b/kubepods/besteffort/podbb-2/c"],
    "systemd": [
        "kubepods.slice/kubepods-podaa_1.slice/crio-c.scope",
        "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podbb_2.slice/docker-c.scope",
    ],
    "kind": [
        "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-podaa_1.slice/cri-containerd-c.scope",
        "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/"
        "kubelet-kubepods-besteffort-podbb_2.slice/cri-containerd-c.scope",
    ],
}


def kernel_with(folder, groups, version="v2"):
    kernel = FakeKernel(folder, version)
    for group in groups:
        kernel.cgroup(group, usage=3, quota=0.5)
    return kernel


@pytest.mark.parametrize("version", ["v1", "v2", "hybrid"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_pods_are_found_in_every_layout(tmp_path, version, layout):
    [tree] = find_kubepods(kernel_with(tmp_path, LAYOUTS[layout], version).root)
    pods = sorted(tree.pods())
    assert [(pod.uid, pod.guaranteed) for pod in pods] == [("aa-1", True), ("bb-2", False)]
    assert [tree.containers(pod) for pod in pods] == [[f"/{group}"] for group in LAYOUTS[layout]]


@pytest.mark.parametrize(
    ("version", "root"),
    [
        *(("v2", root) for root in (".", "a", "a/b/kubepods", "../../..", "../..")),
        *(("v1", root) for root in ("cpu,cpuacct", "cpuset/a", "a/b", "cpu,cpuacct/a/b/kubepods")),
        *(("hybrid", root) for root in ("cpu", "cpuacct/a", "unified", "unified/a/b/kubepods", "../../..")),
    ],
)
def test_any_plausible_root_leads_to_all_the_controllers(tmp_path, version, root):
    [tree] = find_kubepods(kernel_with(tmp_path, LAYOUTS["nested"], version).root / root)
    [container] = tree.containers(tree.pods()[0])
    assert (tree.hierarchies.usage(container), tree.hierarchies.quota(container)) == (3e9, 0.5)


def test_kubepods_may_be_mounted_under_another_name(tmp_path):
    kernel = kernel_with(tmp_path, LAYOUTS["systemd"])
    [tree] = find_kubepods((kernel.root / "kubepods.slice").rename(tmp_path / "host-cgroup"))
    assert len(tree.pods()) == 2


def test_a_cluster_that_runs_in_a_pod_is_not_taken_for_the_node(tmp_path):
    kernel = kernel_with(tmp_path, ["kubepods/podaa-1/c/kubepods/podbb-2/c"])
    [tree] = find_kubepods(kernel.root)
    assert tree.group == "/kubepods"


def test_of_nodes_on_one_kernel_the_one_with_our_pods_is_chosen(tmp_path):
    trees = find_kubepods(kernel_with(tmp_path, ["x/kubepods/podaa-1/c", "y/kubepods/podbb-2/c"]).root)
    assert choose(trees, {"bb-2"}).group == "/y/kubepods"
    with pytest.raises(ExtenderError, match=r"--cgroup-root one of .*/x/kubepods, .*/y/kubepods"):
        choose(trees, set())


def test_a_wrong_root_is_named(tmp_path):
    with pytest.raises(ExtenderError, match="no kubepods cgroup under"):
        find_kubepods(kernel_with(tmp_path, ["system.slice"]).root)
    with pytest.raises(ExtenderError, match="missing is not a folder"):
        find_kubepods(tmp_path / "missing")
    with pytest.raises(ExtenderError, match="--cgroup-root"):
        find_kubepods(tmp_path / ("long" * 100))
