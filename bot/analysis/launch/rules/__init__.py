"""The rules behind the findings, by hardware area. A rule's thresholds stand beside it."""
