"""Runs, outcomes and news, as they are stored."""
