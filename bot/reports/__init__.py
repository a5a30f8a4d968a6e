"""Profiler files in, typed models out."""
