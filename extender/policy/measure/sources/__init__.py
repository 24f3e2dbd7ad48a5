"""What can be made of a monitoring system's readings, when no agent looks at the node itself."""
