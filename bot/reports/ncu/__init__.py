"""Nsight Compute's report and its text and CSV exports."""
