# Any subset of the keys in docs/configuration.md.
eviction:
  taint: {effect: NoSchedule}
  # No scheduler has this name, so a pod is moved only if a taint or a shield will keep its replacement away.
  schedulerNames: [pressure-extender]
  # A surge may wait for a new node, as it does by default: see docs/autoscalers.md.
  scaleUp: true
