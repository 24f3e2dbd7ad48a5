# As observe, with no agent and nothing privileged.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pressure-extender
components:
  - ../components/core
  - ../components/collect
  - ../components/common
configMapGenerator:
  - name: pressure-extender
    files: [config.yaml]
    options: {disableNameSuffixHash: true} # a change is reloaded, and replaces no pod
