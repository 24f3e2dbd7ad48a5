# The dashboard, as the ConfigMap that Grafana's sidecar looks for.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: pressure-extender-dashboard
    files: [pressure-extender.json=dashboard.json]
    options: {disableNameSuffixHash: true, labels: {grafana_dashboard: "1"}}
