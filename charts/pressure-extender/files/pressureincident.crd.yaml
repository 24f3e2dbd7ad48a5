apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pressureincidents.cpu.pressure-extender
  # Deleting it would delete every incident, so Helm, Argo CD and Flux leave it.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: cpu.pressure-extender
  scope: Cluster
  names: {kind: PressureIncident, plural: pressureincidents, singular: pressureincident}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Result, type: string, jsonPath: .status.result}
        - {name: Started, type: date, jsonPath: .status.start}
        - {name: Lasted, type: string, jsonPath: .status.lasted}
        - {name: Cause, type: string, jsonPath: ".status.causes[0].workload"}
        - {name: Relieved-by, type: string, jsonPath: .status.relievedBy}
        - {name: Obstacle, type: string, jsonPath: .status.obstacle.reason}
        - {name: Starved, type: string, jsonPath: ".status.sufferers[0].workload", priority: 1}
        - {name: Remedy, type: string, jsonPath: .status.obstacle.remedy, priority: 1}
      schema:
        openAPIV3Schema:
          description: A stretch in which services on a node were short of CPU. It is named NODE.SERIAL.
          type: object
          required: [status]
          properties:
            status:
              type: object
              required: [node, serial, cpus, start, result, starvedAt, seenAt]
              properties:
                node: {type: string}
                serial: {type: integer, description: Among the node's incidents.}
                cpus: {type: number, description: The node's.}
                start: {type: string, format: date-time}
                end: {type: string, format: date-time, description: When all that had starved were served and Ready.}
                lasted: {type: string}
                result: {type: string, enum: [open, relieved, ended], description: "ended is over, but not by our doing."}
                starvedSeconds: {type: integer, description: In which any service starved.}
                causes: &parties
                  description: By workload, the worst first. The CPUs are those of its worst pod.
                  type: array
                  items:
                    type: object
                    required: [workload, seenAt]
                    properties:
                      workload: {type: string, description: "NAMESPACE/KIND/NAME, or outside pods."}
                      pods: {type: array, items: {type: string}, description: The first few.}
                      request: {type: number}
                      limit: {type: number}
                      usage: {type: number}
                      demand: {type: number}
                      earlierUsage: {type: number, description: Before the shortage.}
                      siblingsUsage: {type: number, description: The mean of the other replicas that were served.}
                      replicas: {type: integer}
                      autoscaled: {type: boolean, description: An autoscaler goes by its CPU request.}
                      seconds: {type: integer, description: In this role.}
                      starvedSeconds: {type: integer, description: Only of a cause that starved too. It is not among the sufferers.}
                      seenAt: {type: string, format: date-time, description: When it last had this role.}
                sufferers: *parties
                actions:
                  type: array
                  items:
                    type: object
                    required: [action, pod, uid, workload, at, outcome]
                    properties:
                      action: {type: string, description: "evict, surge, boost or shield."}
                      pod: {type: string}
                      uid: {type: string}
                      workload: {type: string}
                      at: {type: string, format: date-time}
                      outcome: {type: string, description: "pending, helped, not-cooled, not-replaced, stranded, unverified, undone, refused, or rehearsed for what would have been done."}
                      effect: {type: string}
                      detail: {type: string, description: "What a boost raised, or why the action was refused."}
                      cause: {type: boolean}
                      starved: {type: boolean}
                      request: {type: number}
                      limit: {type: number}
                      usage: {type: number}
                      demand: {type: number}
                      replacement: {type: string}
                      replacementNode: {type: string}
                obstacle:
                  description: The one that mattered, unless it was relieved.
                  type: object
                  properties:
                    reason: {type: string}
                    pod: {type: string}
                    detail: {type: string}
                    remedy: {type: string}
                wouldRelieve: {type: array, items: {type: string}, description: Actions that were off and are predicted to have relieved it.}
                relievedBy: {type: string, description: The action that ended the starving.}
                starvedAt: {type: string, format: date-time, description: When a service was last seen to starve.}
                seenAt: {type: string, format: date-time, description: When the incident was last seen to go on.}
                settled: {type: boolean, description: It will not change again.}
