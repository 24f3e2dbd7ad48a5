"""The record of incidents at its cap, and in a storm, on a real API server."""
