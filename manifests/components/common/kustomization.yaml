# What all objects share. It changes only those that precede it, so it is the last component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../images]
labels:
  - pairs: {app.kubernetes.io/name: pressure-extender}
    includeSelectors: true
patches:
  - path: no-mesh.yaml
    target: {group: apps|batch}
