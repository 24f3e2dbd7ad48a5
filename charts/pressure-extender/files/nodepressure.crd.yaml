apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepressures.cpu.pressure-extender
spec:
  group: cpu.pressure-extender
  scope: Cluster
  names: {kind: NodePressure, plural: nodepressures, singular: nodepressure}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Level, type: string, jsonPath: .status.level}
        - {name: Pressure, type: number, jsonPath: .status.pressure}
        - {name: Source, type: string, jsonPath: .status.source}
        - {name: Sampled, type: date, jsonPath: .status.sampledAt}
      schema:
        openAPIV3Schema:
          description: The CPU pressure of the node of the same name.
          type: object
          required: [status]
          properties:
            status:
              type: object
              required: [sampledAt, source, level, pressure, pools]
              properties:
                sampledAt: {type: string, format: date-time, description: When the newest sample was taken.}
                source: {type: string, description: "cgroup, metrics-server, prometheus, or another producer's name."}
                level: {type: string, enum: [Normal, Soft, Hard], description: The worst level among the pools.}
                pressure: {type: number, minimum: 0, description: The highest load / size among the pools.}
                missingSignals: {type: array, items: {type: string}, description: "What the producer could not measure, so that load may be understated: threads, waiting or idle."}
                memory:
                  description: The node's memory, in bytes. Without it, placement ignores memory on this node.
                  type: object
                  required: [allocatable, workingSet]
                  properties:
                    allocatable: {type: number, minimum: 0}
                    workingSet: {type: number, minimum: 0, description: "Of the whole node, as the kubelet counts it."}
                pools:
                  description: The pools that are judged; skipped and isolation pools are left out.
                  type: array
                  items:
                    type: object
                    required: [name, size, load, softOverRatio, hardOverRatio, level]
                    properties:
                      name: {type: string}
                      size: {type: number, minimum: 0, description: CPUs in the pool.}
                      load: {type: number, minimum: 0, description: Threads running or waiting for the pool's CPUs.}
                      usage: {type: number, minimum: 0, description: CPUs in use.}
                      admitBound: {type: number, minimum: 0, description: The load up to which pods may be added; size x lowerBoundRatio if absent.}
                      lowerBound: {type: number, minimum: 0, description: The soft bound that the newest sample was judged by.}
                      upperBound: {type: number, minimum: 0, description: The hard bound that the newest sample was judged by.}
                      softOverRatio: {type: number, minimum: 0, maximum: 1, description: Share of the ring above the lower bound.}
                      hardOverRatio: {type: number, minimum: 0, maximum: 1, description: Share of the ring above the upper bound.}
                      level: {type: string, enum: [Normal, Soft, Hard]}
                      pods:
                        type: array
                        items:
                          type: object
                          required: [uid, load, loadSum]
                          properties:
                            uid: {type: string}
                            load: {type: number, minimum: 0}
                            usage: {type: number, minimum: 0}
                            calmUsage: {type: number, minimum: 0, description: "While the pool is contended, the CPUs that the pod used before."}
                            workingSet: {type: number, minimum: 0, description: The pod's memory in bytes.}
                            containerUsage: {type: object, additionalProperties: {type: number, minimum: 0}, description: "Each container's usage, where the pod's total does not show which one is short of CPU."}
                            loadSum: {type: number, minimum: 0, description: The pod's load summed over the ring.}
