apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    # One score level is then 50 points: a clear difference in load outweighs the scheduler's
    # scoring by requests (up to about 100), and a pod's own affinity (200) outweighs a small one.
    weight: 5
    # From Kubernetes 1.33, `false` makes the built-in scoring see every node as empty.
    nodeCacheCapable: true
    # Without the extender, pods are placed as if it were not configured.
    ignorable: true
    # Scheduling is serial, so a hung extender costs each pod this long for each of two calls.
    httpTimeout: 500ms
