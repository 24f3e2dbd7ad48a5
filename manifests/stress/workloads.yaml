# One pod that overloads a node by itself would overload any other, and is rightly never evicted. So there are two.
apiVersion: apps/v1
kind: Deployment
metadata: {name: stress}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: stress}
  template:
    metadata:
      labels: {app.kubernetes.io/component: stress}
      # An only replica is protected otherwise, and a second would need a third node.
      annotations: {cpu.pressure-extender/evict: "true"}
    spec:
      serviceAccountName: stress
      priorityClassName: pressure-extender-stress
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 61427
        runAsGroup: 61427
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: burn
          image: pressure-extender
          command: [sh, /burn/burn.sh, moves]
          resources:
            # Less than its neighbour's, so that it starves. Moving a pod that is served would help nobody.
            requests: {cpu: 25m, memory: 32Mi}
          # This rules out a boost, which would help it where it is.
          resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: burn, mountPath: /burn, readOnly: true}]
      volumes: [{name: burn, configMap: {name: burn}}]
---
# It wants more CPUs than its node has. A service would starve for good, but a Job only takes longer, and is not moved.
apiVersion: batch/v1
kind: Job
metadata: {name: neighbour}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app.kubernetes.io/component: stress-neighbour}
    spec:
      restartPolicy: Never
      serviceAccountName: stress
      priorityClassName: pressure-extender-stress
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/component: stress}
      securityContext:
        runAsNonRoot: true
        runAsUser: 61427
        runAsGroup: 61427
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: burn
          image: pressure-extender
          command: [sh, /burn/burn.sh, stays]
          resources:
            requests: {cpu: 100m, memory: 32Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: burn, mountPath: /burn, readOnly: true}]
      volumes: [{name: burn, configMap: {name: burn}}]
