"""`compact` for a survival outcome: a greedy gene order with a Cox head."""
