apiVersion: v1
kind: ServiceAccount
metadata: {name: pressure-extender-collect}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pressure-extender-collect}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pressure-extender-collect}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pressure-extender-collect}
subjects: [{kind: ServiceAccount, name: pressure-extender-collect}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: pressure-extender-collect}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-collect], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pressure-extender-collect}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pressure-extender-collect}
subjects: [{kind: ServiceAccount, name: pressure-extender-collect}]
