apiVersion: apps/v1
kind: Deployment
metadata: {name: pressure-extender}
spec:
  replicas: 2
  template:
    spec:
      serviceAccountName: pressure-extender-scheduler
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/component: controller}
      containers:
        - name: kube-scheduler
          image: kube-scheduler
          command:
            - kube-scheduler
            - --config=/etc/kube-scheduler/kube-scheduler.yaml
            - --leader-elect-resource-namespace=$(POD_NAMESPACE)
            # Its own port takes tokens but no client certificates, and needs no role in kube-system.
            - --authentication-skip-lookup
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports: [{name: https, containerPort: 10259}]
          livenessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}, timeoutSeconds: 10, failureThreshold: 8}
          # /readyz exists only from 1.31.
          readinessProbe: {httpGet: {path: /healthz, port: https, scheme: HTTPS}, timeoutSeconds: 10}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scheduler-config, mountPath: /etc/kube-scheduler, readOnly: true}
        - name: serve
          image: pressure-extender
          args: [serve, --config=/etc/pressure-extender/config.yaml, "--metrics-bind=[::]:9091"]
          ports: [{name: metrics-serve, containerPort: 9091}]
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
        - {name: scheduler-config, configMap: {name: scheduler-config}}
