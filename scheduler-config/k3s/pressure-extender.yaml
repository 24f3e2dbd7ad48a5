# Copy to /etc/rancher/k3s/config.yaml.d/ on each server. The `+` keeps the arguments that you have already.
kube-scheduler-arg+:
  - config=/etc/rancher/k3s/kube-scheduler.yaml
