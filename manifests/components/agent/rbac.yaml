apiVersion: v1
kind: ServiceAccount
metadata: {name: pressure-extender-agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pressure-extender-agent}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  # policy.yaml narrows the writes to the agent's own node.
  - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pressure-extender-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pressure-extender-agent}
subjects: [{kind: ServiceAccount, name: pressure-extender-agent}]
