# Not a sidecar of the scheduler's static pod, which can have no service account and no ConfigMap, and which
# `kubeadm upgrade` rewrites. The extender is ignorable, so the scheduler can place this pod before it runs.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: pressure-extender-serve}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: serve}
  template:
    metadata:
      labels: {app.kubernetes.io/component: serve}
    spec:
      serviceAccountName: pressure-extender-serve
      priorityClassName: pressure-extender
      hostNetwork: true
      tolerations: [{operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              # Its value is "" under kubeadm and "true" under k3s.
              - matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      securityContext:
        runAsNonRoot: true
        runAsUser: 61427
        runAsGroup: 61427
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: serve
          image: pressure-extender
          args: [serve, --config=/etc/pressure-extender/config.yaml, "--metrics-bind=[::]:10290"]
          ports: [{name: metrics-serve, containerPort: 10290}]
          startupProbe: {httpGet: {path: /healthz, port: metrics-serve}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: metrics-serve}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics-serve}, periodSeconds: 10, timeoutSeconds: 10}
          resources:
            requests: {cpu: 200m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pressure-extender, readOnly: true}
      volumes:
        - {name: config, configMap: {name: pressure-extender}}
