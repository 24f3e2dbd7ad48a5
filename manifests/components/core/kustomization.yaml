# What every step has: the CRD, the namespace, and `evict --dry-run`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../crd
  - namespace.yaml
  - priority-class.yaml
  - rbac.yaml
  - viewer.yaml
  - deployment.yaml
