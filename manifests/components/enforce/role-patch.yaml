# Written by `make generate`, from extender/runtime/rights.py and the actions.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pressure-extender-evict}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-evict], verbs: [get, update]}
  - {apiGroups: [''], resources: [configmaps], verbs: [create]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get, patch]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-peaks], verbs: [get, list, watch, patch]}
  - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-watched], verbs: [get, patch]}
