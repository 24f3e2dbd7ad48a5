# Argo CD 2.10 or later, which runs the hook after a delete.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: pressure-extender
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/pressure-extender.git
    targetRevision: main
    path: charts/pressure-extender
    helm:
      valuesObject:
        image: {repository: registry.example.com/pressure-extender}
        mode: observe
  destination:
    server: https://kubernetes.default.svc
    namespace: pressure-extender
  syncPolicy:
    # A lower mode removes objects, and with them rights.
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
    managedNamespaceMetadata:
      labels: {pod-security.kubernetes.io/enforce: privileged}  # for the agent
