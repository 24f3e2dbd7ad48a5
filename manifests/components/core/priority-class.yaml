apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: pressure-extender}
value: 1000000000
preemptionPolicy: Never
description: Above your workloads, so that they do not displace it, but it preempts none of them.
