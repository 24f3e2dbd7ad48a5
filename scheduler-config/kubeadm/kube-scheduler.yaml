# Copy to /etc/kubernetes/pressure-extender/ on each control plane node.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  # With --config, the scheduler ignores --kubeconfig, and a static pod has no service account.
  kubeconfig: /etc/kubernetes/scheduler.conf
profiles:
  - schedulerName: default-scheduler
# As in scheduler-config/kube-scheduler.yaml, which gives the reasons.
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    weight: 5
    nodeCacheCapable: true
    ignorable: true
    httpTimeout: 500ms
