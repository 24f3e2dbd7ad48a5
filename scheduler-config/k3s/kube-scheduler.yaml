# Copy to /etc/rancher/k3s/ on each server.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  # With --config, the scheduler ignores the --kubeconfig that k3s gives it.
  kubeconfig: /var/lib/rancher/k3s/server/cred/scheduler.kubeconfig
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
