# Merge `scheduler` into your ClusterConfiguration, and into its copy in the ConfigMap kube-system/kubeadm-config.
# `kubeadm upgrade` writes the static pod afresh from that copy, and drops edits made by hand.
# Before 1.31 the version is v1beta3, where extraArgs is a mapping: {config: PATH}.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
scheduler:
  extraArgs:
    - {name: config, value: /etc/kubernetes/pressure-extender/kube-scheduler.yaml}
  extraVolumes:
    - name: pressure-extender
      hostPath: /etc/kubernetes/pressure-extender
      mountPath: /etc/kubernetes/pressure-extender
      pathType: Directory
      readOnly: true
