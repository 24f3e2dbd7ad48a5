# Written by `make generate`, from extender/runtime/rights.py and the actions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pressure-extender-viewer}
rules:
  - {apiGroups: [''], resources: [nodes, pods, persistentvolumeclaims, persistentvolumes, events, namespaces, resourcequotas, services], verbs: [get, list, watch]}
  - {apiGroups: [cpu.pressure-extender], resources: [nodepressures, pressureincidents], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger-dry-run], verbs: [get]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender], verbs: [get]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-peaks], verbs: [get]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-watched], verbs: [get]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [nodepressures.cpu.pressure-extender], verbs: [get]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get, list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list]}
  - {apiGroups: [''], resources: [limitranges], verbs: [get, list]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
