apiVersion: v1
kind: Namespace
metadata:
  name: pressure-extender
  labels:
    pod-security.kubernetes.io/enforce: restricted
    istio-injection: disabled
