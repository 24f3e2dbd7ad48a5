"""What a report means, worked out once: level, bounds and demand. Consumers read nothing else of it."""
