# Written by `make generate`, from extender/runtime/rights.py and the actions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pressure-extender-evict}
rules:
  - {apiGroups: [''], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [''], resources: [persistentvolumeclaims, persistentvolumes, resourcequotas, services], verbs: [list, watch]}
  - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [''], resources: [events], verbs: [get, list, create, patch]}
  - {apiGroups: [cpu.pressure-extender], resources: [pressureincidents], verbs: [list, create, patch, delete]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pressure-extender-evict}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-evict-dry-run], verbs: [get, update]}
  - {apiGroups: [''], resources: [configmaps], verbs: [create]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger-dry-run], verbs: [get, patch]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-peaks], verbs: [get, list, watch, patch]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-watched], verbs: [get, patch]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get]}
