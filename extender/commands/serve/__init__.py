"""The scheduler extender: HTTP verbs answered from memory."""
