"""Of the cluster's types."""

has_preferences = property(lambda self: self.has_pod_preferences or bool(self.preferred_nodes))
