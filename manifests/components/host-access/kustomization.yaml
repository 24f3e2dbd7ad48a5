# Pod Security has no level between baseline and privileged, and baseline forbids hostPID, hostPath and hostNetwork.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: pressure-extender
        labels:
          pod-security.kubernetes.io/enforce: privileged
          pod-security.kubernetes.io/audit: privileged
          pod-security.kubernetes.io/warn: privileged
