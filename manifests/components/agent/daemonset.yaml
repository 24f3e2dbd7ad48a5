apiVersion: apps/v1
kind: DaemonSet
metadata: {name: pressure-extender-agent}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/component: agent}
    spec:
      serviceAccountName: pressure-extender-agent
      priorityClassName: pressure-extender
      # How long a thread has waited for a CPU is in /proc/TID/schedstat.
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              # Virtual nodes run no DaemonSets, and only a taint says so.
              - matchExpressions:
                  - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
                  - {key: type, operator: NotIn, values: [virtual-kubelet]}
      securityContext:
        runAsNonRoot: true
        runAsUser: 61427
        runAsGroup: 61427
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: pressure-extender
          args:
            - agent
            - --node=$(NODE_NAME)
            - --cgroup-root=/host/cgroup
            - --config=/etc/pressure-extender/config.yaml
            - --metrics-bind=[::]:9090
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports: [{name: metrics, containerPort: 9090}]
          # Patient, because the node that matters most is the one on which the agent is slow.
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 10, timeoutSeconds: 10}
          # It requests nothing, so that it fits on a full node. On cgroup v1, request 50m of CPU: see docs/sources.md.
          # No CPU limit: throttling would delay the samples.
          resources:
            requests: {cpu: "0", memory: "0"}
            limits: {memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pressure-extender, readOnly: true}
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
      volumes:
        - {name: config, configMap: {name: pressure-extender}}
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
