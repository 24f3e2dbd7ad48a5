apiVersion: apps/v1
kind: Deployment
metadata: {name: pressure-extender-collect}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: collect}
  template:
    metadata:
      labels: {app.kubernetes.io/component: collect}
      annotations: {cpu.pressure-extender/evict: "false"}
    spec:
      serviceAccountName: pressure-extender-collect
      priorityClassName: pressure-extender
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: status-taint.cluster-autoscaler.kubernetes.io/cpu-pressure, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 61427
        runAsGroup: 61427
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collect
          image: pressure-extender
          args:
            - collect
            - --source=metrics-server # or prometheus, with collect.prometheus.url in config.yaml
            - --config=/etc/pressure-extender/config.yaml
            - --metrics-bind=[::]:9090
          ports: [{name: metrics, containerPort: 9090}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 10, timeoutSeconds: 10}
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pressure-extender, readOnly: true}
      volumes:
        - {name: config, configMap: {name: pressure-extender}}
