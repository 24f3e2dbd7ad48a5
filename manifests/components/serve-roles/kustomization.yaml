# What `serve` may do, wherever it runs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [roles.yaml]
