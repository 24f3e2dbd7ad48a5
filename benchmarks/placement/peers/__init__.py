"""Our re-implementations of published formulas, with their defaults and their data lag."""
