# From the top of the checkout: kind create cluster --config scheduler-config/kind/cluster.yaml
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: scheduler-config/kubeadm, containerPath: /etc/kubernetes/pressure-extender, readOnly: true}
  - role: worker
  - role: worker
kubeadmConfigPatches:
  # kind applies the patch that has the version which it generates.
  - |
    apiVersion: kubeadm.k8s.io/v1beta3
    kind: ClusterConfiguration
    scheduler:
      extraArgs: {config: /etc/kubernetes/pressure-extender/kube-scheduler.yaml}
      extraVolumes:
        - name: pressure-extender
          hostPath: /etc/kubernetes/pressure-extender
          mountPath: /etc/kubernetes/pressure-extender
          pathType: Directory
          readOnly: true
  - |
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
