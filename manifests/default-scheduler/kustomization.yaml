# Steers and evicts through the cluster's own scheduler. Set that up first, from scheduler-config/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pressure-extender
components:
  - ../components/core
  - ../components/agent
  - ../components/enforce
  - ../components/control-plane-serve
  - ../components/common
configMapGenerator:
  - name: pressure-extender
    files: [config.yaml]
    options: {disableNameSuffixHash: true} # a change is reloaded, and replaces no pod
