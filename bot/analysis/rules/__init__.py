"""The rules behind the findings. A rule's thresholds stand beside it."""
