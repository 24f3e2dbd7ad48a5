# For people who run top, explain, incidents and doctor. Nobody is bound to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pressure-extender-viewer}
rules:
  - {apiGroups: [cpu.pressure-extender], resources: [nodepressures, pressureincidents], verbs: [get, list, watch]}
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, events, persistentvolumeclaims, persistentvolumes, resourcequotas]
    verbs: [get, list, watch]
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [get, list, watch]}
  # doctor polls metrics-server where collect does.
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [pressure-extender, pressure-extender-ledger, pressure-extender-ledger-dry-run, pressure-extender-peaks]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [nodepressures.cpu.pressure-extender]
    verbs: [get]
