"""Churn and random faults on a real control plane, judged from its audit log."""
