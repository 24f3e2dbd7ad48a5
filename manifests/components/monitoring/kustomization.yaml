# For the Prometheus operator: scraping, alerts and the dashboard. Add it to an overlay: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-monitor.yaml
  - rules.yaml
  - ../../../monitoring
