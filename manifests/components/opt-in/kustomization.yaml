# Add this to the kustomization of a namespace, and all of its workloads use the second scheduler.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment|StatefulSet|ReplicaSet|Job}
    patch: |
      - {op: add, path: /spec/template/spec/schedulerName, value: pressure-extender}
  - target: {kind: CronJob}
    patch: |
      - {op: add, path: /spec/jobTemplate/spec/template/spec/schedulerName, value: pressure-extender}
