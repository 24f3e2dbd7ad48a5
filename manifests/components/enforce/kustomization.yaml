# Ends the dry run: `evict` now evicts, and writes node conditions and taints.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: pressure-extender}
    patch: |
      - {op: test, path: /spec/template/spec/containers/0/args/1, value: --dry-run}
      - {op: remove, path: /spec/template/spec/containers/0/args/1}
  - target: {kind: ClusterRole, name: pressure-extender-evict}
    patch: |
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [pods/eviction], verbs: [create]}}
      - {op: add, path: /rules/-, value: {apiGroups: [""], resources: [nodes, nodes/status], verbs: [patch]}}
  - target: {kind: Role, name: pressure-extender-evict}
    patch: |
      - {op: replace, path: /rules/0/resourceNames, value: [pressure-extender-ledger]}
      - {op: replace, path: /rules/1/resourceNames, value: [pressure-extender-evict]}
