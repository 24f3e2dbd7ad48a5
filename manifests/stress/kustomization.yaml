# Makes one node Hard, with a pod on it that can be evicted. docs/start.md has the timeline.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pressure-extender-stress
resources: [namespace.yaml, deployments.yaml]
components: [../components/common]
configMapGenerator:
  - name: burn
    files: [burn.sh]
