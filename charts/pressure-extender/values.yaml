# To start, set only image.repository and steering: none, and later mode. See docs/start.md.

# What measures the nodes.
#   agent           a DaemonSet that reads cgroups. Its namespace must allow privileged pods.
#   metrics-server  needs no privilege, but cannot see pods wait for a CPU, and is slower.
#   prometheus      needs no privilege either, and reads cAdvisor's series. Set config.collect.prometheus.url.
source: agent

# What keeps new pods off nodes that are short of CPU, from mode steer on. See docs/steering.md.
#   second-scheduler   a scheduler named pressure-extender, for the pods that ask for it by name.
#   default-scheduler  the cluster's own scheduler, whose config you must change. Not for managed clusters.
#   taints             NoSchedule taints, with no change to any scheduler.
#   none               nothing. Mode evict still relieves nodes.
steering: second-scheduler

# How far it may go. Each mode adds to the one before. An entry of config.nodeGroups can have its own.
#   observe  measure, and record what mode evict would have done.
#   shadow   also log how new pods would have been steered.
#   steer    steer new pods, and set a condition on nodes that are short of CPU.
#   evict    also boost, surge and evict pods of any scheduler, and shield nodes. An autoscaler may then add nodes.
mode: observe

# The config file's keys: see docs/configuration.md. A key set here overrides one that `steering` would set.
config: {}

image:
  # No image is published: build one, push it, and put its name here.
  repository: pressure-extender
  # Empty means the chart's appVersion.
  tag: ""
  # A digest, as sha256:..., is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# The pull secrets of all our pods, as [{name: SECRET}].
imagePullSecrets: []

# Labels for every object of the chart, and for its pods.
commonLabels: {}
# Annotations for every object of the chart.
commonAnnotations: {}
podLabels: {}
podAnnotations: {}
# The security contexts of all our pods and containers. A key that you set, such as runAsUser, replaces ours.
# Set it to null to remove ours.
podSecurityContext: {}
securityContext: {}
serviceAccount:
  # Annotations for all our service accounts. A cloud identity belongs under collect.serviceAccount.annotations.
  annotations: {}

# If this is empty, the chart makes a PriorityClass that is above your workloads but preempts none of them.
priorityClassName: ""

# debug, info or warning.
logLevel: info
# text or json.
logFormat: text

# Each of agent, collect, evict, scheduler, serve and hooks also takes affinity, topologySpreadConstraints,
# podLabels, podAnnotations, podSecurityContext, securityContext, serviceAccount.annotations, dnsPolicy, dnsConfig,
# terminationGracePeriodSeconds, extraArgs, extraEnv, extraEnvFrom, extraVolumes and extraVolumeMounts.
# All but hooks take extraContainers. The scheduler's pod has two containers: extraArgs go to kube-scheduler,
# extraEnv and extraEnvFrom go to the extender, and extraVolumeMounts go to both.

# The DaemonSet that measures each node, with `source: agent`.
agent:
  # It requests nothing, so that it fits on a full node. On cgroup v1, request 50m of CPU: see docs/sources.md.
  # It has no CPU limit, as throttling would delay the samples.
  resources:
    requests: {cpu: "0", memory: "0"}
    limits: {memory: 256Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          # Fargate and other virtual nodes cannot run a DaemonSet's pods.
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}

# The process that reads any other source. Mount Prometheus's credentials with extraVolumes and extraVolumeMounts.
collect:
  # One replica works, and the others stand by. The same holds for evict and the scheduler.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  nodeSelector: {kubernetes.io/os: linux}
  # Our pods always tolerate our own taint. These tolerations are added to that.
  tolerations: []

# The process that takes the actions and records incidents. In modes observe and shadow it is a dry run.
evict:
  replicas: 1
  # In mode steer, also run `evict --dry-run`, to show what mode evict would do.
  rehearse: true
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []

# The second scheduler. It runs with `steering: second-scheduler`, in every mode but observe.
scheduler:
  replicas: 2
  image:
    repository: registry.k8s.io/kube-scheduler
    # Empty means the cluster's version, at the time of the install or upgrade.
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
  # More keys for its scheduling profile, such as plugins and pluginConfig.
  profile: {}
  # The resources of kube-scheduler. Those of the extender beside it are in serve.resources.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []

# The extender. With `steering: default-scheduler` it is a DaemonSet on the control plane nodes.
# In the second scheduler's pod, only its resources, port and extraArgs apply.
serve:
  resources:
    requests: {cpu: 200m, memory: 192Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: [{operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          # This label's value is "" under kubeadm and "true" under k3s.
          - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
  # The loopback port on which the scheduler calls it. If you change it, change the default scheduler's urlPrefix too.
  port: 8888
  # The DaemonSet's port for metrics and probes, on the host's network.
  metricsPort: 10290

# A namespace can opt in to the second scheduler with the label cpu.pressure-extender/scheduler=enabled.
# This chooses what then sets schedulerName on its new pods.
#   auto         the first of the next three that the cluster serves, or else none.
#   v1, v1beta1  a MutatingAdmissionPolicy of that version.
#   kyverno      a Kyverno MutatingPolicy where that is served, or else a ClusterPolicy.
#   none         the label does nothing.
optIn: auto

# A PodDisruptionBudget for each of our Deployments.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The Jobs that run around an upgrade, a rollback and an uninstall, and the pod of `helm test`.
hooks:
  # Refuse to remove the second scheduler while workloads name it.
  guard: true
  # Take back our changes to nodes and pods when you lower the mode, switch off an action or uninstall.
  cleanup: true
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []

monitoring:
  # These two need the Prometheus operator. Give them the labels that your Prometheus selects by.
  podMonitor:
    enabled: false
    labels: {}
    # Empty means Prometheus's own scrape interval.
    interval: ""
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}

networkPolicy:
  # If true, our pods accept connections only to their metrics ports.
  enabled: false
  # NetworkPolicy peers that may connect. Empty means anybody.
  from: []
  # Egress rules, which must allow the API server, and Prometheus and DNS if those are used. Empty restricts nothing.
  egress: []

# true adds a SecurityContextConstraints for the pods that need the host, and lets OpenShift choose the user
# of the others. auto is true where the cluster serves security.openshift.io/v1.
openshift: auto
