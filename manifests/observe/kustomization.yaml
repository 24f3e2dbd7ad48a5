# Are my nodes hot, and what would be evicted? It changes no placement and evicts nothing.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pressure-extender
components:
  - ../components/core
  - ../components/agent
  - ../components/common
configMapGenerator:
  - name: pressure-extender
    files: [config.yaml]
    options: {disableNameSuffixHash: true} # a change is reloaded, and replaces no pod
