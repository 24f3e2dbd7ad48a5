# `serve` on the loopback of each control plane node, where the cluster's own scheduler can call it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../serve-roles, ../host-access]
resources: [rbac.yaml, daemonset.yaml]
