apiVersion: v1
kind: Namespace
metadata:
  name: pressure-extender-stress
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: stress}
automountServiceAccountToken: false
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: pressure-extender-stress}
value: -1
preemptionPolicy: Never
description: Below your workloads, so that it is the first victim.
