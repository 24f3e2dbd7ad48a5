apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pressure-extender-serve}
rules:
  - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  # A change of a node's conditions makes the scheduler retry the pods that were refused.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pressure-extender-serve}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [pressure-extender-ledger, pressure-extender-peaks], verbs: [list, watch]}
  # Heartbeats, which are named after their pods.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, patch, delete]}
