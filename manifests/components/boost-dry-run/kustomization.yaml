# What planning a boost reads: a pod whose autoscaler goes by its CPU request is left alone.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole, name: pressure-extender-evict}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
