"""What keeps an object as it is, and so would undo a patch."""

from extender.adapters.kube.resource import ApiStruct, LabelledMetadata

# A label or an annotation, and what its value names. Flux comes before Helm, which it may drive.
_MARKS = {
    "argocd.argoproj.io/tracking-id": "the Argo CD application",
    "argocd.argoproj.io/instance": "the Argo CD application",
    "helm.toolkit.fluxcd.io/name": "the Flux HelmRelease",
    "kustomize.toolkit.fluxcd.io/name": "the Flux Kustomization",
    "meta.helm.sh/release-name": "the Helm release",
}
# For the tools that leave no mark of their own, by the name under which they write.
_WRITERS = {"argocd-controller": "Argo CD", "Terraform": "Terraform", "eks": "the EKS add-on"}


class _Write(ApiStruct):
    manager: str = ""
    subresource: str = ""


class ManagedMetadata(LabelledMetadata):
    annotations: dict[str, str] | None = None
    managed_fields: list[_Write] | None = None


def manager_of(metadata: ManagedMetadata) -> str:
    """Returns words such as "the Helm release shop", or an empty text."""
    for owner in metadata.owner_references or ():
        if owner.controller:
            return f"the {owner.kind} {owner.name}"
    marks = (metadata.labels or {}) | (metadata.annotations or {})
    for key, what in _MARKS.items():
        if key in marks:
            return f"{what} {marks[key].partition(':')[0]}"
    if marks.get("addonmanager.kubernetes.io/mode") == "Reconcile":
        return "the cluster's add-on manager"
    writers = (write.manager for write in metadata.managed_fields or () if not write.subresource)
    return next((_WRITERS[writer] for writer in writers if writer in _WRITERS), "")
