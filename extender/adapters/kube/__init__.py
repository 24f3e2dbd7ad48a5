"""The API server: calls, watches, and its JSON turned into the types of the policy."""
