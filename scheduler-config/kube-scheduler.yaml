apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # The scores are shaped for this: one level is 50 points, beside up to 100 for the scheduler's
    # scoring by requests and 200 for a pod's own affinity.
    weight: 5
    # From Kubernetes 1.33, `false` makes the built-in scoring see every node as empty.
    nodeCacheCapable: true
    # Without the extender, pods are placed as if it were not configured.
    ignorable: true
    # Scheduling is serial, so a hung extender costs each pod this long for each of two calls.
    httpTimeout: 500ms
