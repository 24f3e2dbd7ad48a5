# Overloads one node with a Job, beside a service that can be moved. docs/start.md has the timeline.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pressure-extender-stress
resources: [namespace.yaml, workloads.yaml]
components: [../components/common]
configMapGenerator:
  - name: burn
    files: [burn.sh]
