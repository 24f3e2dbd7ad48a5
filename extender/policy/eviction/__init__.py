"""Whom to evict, where to and how many: `planner.plan` decides, and `outcomes.review` checks afterwards."""
