# Any subset of the keys in docs/configuration.md.
eviction:
  # No pod asks for this scheduler yet, so the dry run shows what would be done for the stock scheduler's pods.
  schedulerNames: [pressure-extender]
