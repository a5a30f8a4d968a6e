"""Admission, the queue, and the work of each kind of run."""
