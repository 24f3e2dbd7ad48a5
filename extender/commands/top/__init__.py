"""Nodes by pressure."""
