"""The queue: scheduling, fairness, progress and recovery."""
