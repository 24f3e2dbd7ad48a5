# Written by `make generate`, from extender/runtime/rights.py and the actions.
undoableActions: [surge, boost, shield]
defaultActions: [evict, surge, boost, shield]
rights:
  viewer:
    everywhere:
      - {apiGroups: [''], resources: [nodes, pods, persistentvolumeclaims, persistentvolumes, events, namespaces, resourcequotas, services], verbs: [get, list, watch]}
      - {apiGroups: [cpu.pressure-extender], resources: [nodepressures, pressureincidents], verbs: [get, list, watch]}
      - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get, list, watch]}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger-dry-run], verbs: [get]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender], verbs: [get]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-peaks], verbs: [get]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-watched], verbs: [get]}
      - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [nodepressures.cpu.pressure-extender], verbs: [get]}
      - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
      - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get, list, watch]}
      - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [get, list, watch]}
      - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
      - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, watch]}
      - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [get, list, watch]}
      - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list]}
      - {apiGroups: [''], resources: [limitranges], verbs: [get, list]}
      - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  agent:
    everywhere:
      - {apiGroups: [''], resources: [nodes, pods], verbs: [list, watch]}
      - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [list, watch, create, patch]}
  collect:
    everywhere:
      - {apiGroups: [''], resources: [nodes, pods], verbs: [list, watch]}
      - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [list, watch, create, patch]}
    here:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-collect], verbs: [get, update]}
  serve:
    everywhere:
      - {apiGroups: [''], resources: [nodes, pods], verbs: [list, watch]}
      - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [list, watch]}
      - {apiGroups: [''], resources: [nodes/status], verbs: [patch]}
      - {apiGroups: [''], resources: [events], verbs: [get, create, patch]}
    here:
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [list, watch]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-peaks], verbs: [list, watch]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create, patch, delete]}
  kube-scheduler:
    here:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-scheduler], verbs: [get, update]}
  evict --dry-run:
    everywhere:
      - {apiGroups: [''], resources: [nodes, pods], verbs: [get, list, watch]}
      - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [get, list, watch]}
      - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get, list, watch]}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
      - {apiGroups: [''], resources: [persistentvolumeclaims, persistentvolumes, resourcequotas], verbs: [list, watch]}
      - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
      - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
      - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
      - {apiGroups: [''], resources: [events], verbs: [get, list, create, patch]}
      - {apiGroups: [cpu.pressure-extender], resources: [pressureincidents], verbs: [list, create, patch, delete]}
    here:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-evict-dry-run], verbs: [get, update]}
      - {apiGroups: [''], resources: [configmaps], verbs: [create]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger-dry-run], verbs: [get, patch]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-peaks], verbs: [get, list, watch, patch]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-watched], verbs: [get, patch]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get]}
  evict:
    everywhere:
      - {apiGroups: [''], resources: [nodes], verbs: [get, list, watch, patch]}
      - {apiGroups: [''], resources: [pods], verbs: [get, list, watch]}
      - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [get, list, watch]}
      - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get, list, watch]}
      - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
      - {apiGroups: [''], resources: [persistentvolumeclaims, persistentvolumes, resourcequotas], verbs: [list, watch]}
      - {apiGroups: [argoproj.io], resources: [rollouts], verbs: [get, list, watch]}
      - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [list, watch]}
      - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
      - {apiGroups: [''], resources: [events], verbs: [get, list, create, patch]}
      - {apiGroups: [cpu.pressure-extender], resources: [pressureincidents], verbs: [list, create, patch, delete]}
      - {apiGroups: [''], resources: [nodes/status], verbs: [patch]}
    here:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-evict], verbs: [get, update]}
      - {apiGroups: [''], resources: [configmaps], verbs: [create]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get, patch]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-peaks], verbs: [get, list, watch, patch]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-watched], verbs: [get, patch]}
  guard:
    everywhere:
      - {apiGroups: [''], resources: [pods], verbs: [list]}
      - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
      - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
    here:
      - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [pressure-extender-scheduler], verbs: [get]}
  cleanup:
    here:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, delete]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get]}
  uninstall:
    everywhere:
      - {apiGroups: [''], resources: [nodes], verbs: [get, list, patch]}
      - {apiGroups: [''], resources: [pods, events], verbs: [list, delete]}
      - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get, list]}
      - {apiGroups: [''], resources: [nodes/status], verbs: [patch]}
      - {apiGroups: [apps], resources: [daemonsets, statefulsets], verbs: [list]}
      - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
      - {apiGroups: [cpu.pressure-extender], resources: [nodepressures], verbs: [list, delete]}
    here:
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, delete]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger], verbs: [get, delete]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender], verbs: [get]}
      - {apiGroups: [''], resources: [configmaps], resourceNames: [pressure-extender-ledger-dry-run], verbs: [get, delete]}
  read metrics-server:
    everywhere:
      - {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
  read namespaces:
    everywhere:
      - {apiGroups: [''], resources: [namespaces], verbs: [list, watch]}
  lift taints:
    everywhere:
      - {apiGroups: [''], resources: [nodes], verbs: [patch]}
  find steps in force:
    everywhere:
      - {apiGroups: [''], resources: [nodes, pods], verbs: [list]}
      - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get]}
  clean up after evict:
    everywhere:
      - {apiGroups: [''], resources: [nodes], verbs: [get, list, patch]}
      - {apiGroups: [''], resources: [pods], verbs: [list]}
      - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get]}
      - {apiGroups: [''], resources: [nodes/status], verbs: [patch]}
  clean up after scheduler:
    everywhere:
      - {apiGroups: [''], resources: [pods], verbs: [list, delete]}
      - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [list]}
      - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list]}
  check service accounts:
    everywhere:
      - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  take evict:
    everywhere:
      - {apiGroups: [''], resources: [pods/eviction], verbs: [create]}
  plan surge:
    everywhere:
      - {apiGroups: [''], resources: [services], verbs: [list, watch]}
      - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
      - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  take surge:
    everywhere:
      - {apiGroups: [''], resources: [pods], verbs: [get, patch, delete]}
      - {apiGroups: [''], resources: [pods/eviction], verbs: [create]}
  plan boost:
    everywhere:
      - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
      - {apiGroups: [autoscaling.k8s.io], resources: [verticalpodautoscalers], verbs: [list, watch]}
  take boost:
    everywhere:
      - {apiGroups: [''], resources: [pods], verbs: [get, patch]}
      - {apiGroups: [''], resources: [pods/resize], verbs: [patch]}
  plan shield:
    everywhere:
      - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  take shield:
    everywhere:
      - {apiGroups: [''], resources: [nodes], verbs: [get, patch]}
policies:
  serve: [nodes]
  evict: [nodes]
  uninstall: [deletion, nodes]
  lift taints: [nodes]
  clean up after evict: [nodes]
  clean up after scheduler: [deletion]
  take surge: [deletion, pods]
  take boost: [boost, pods]
  take shield: [nodes]
