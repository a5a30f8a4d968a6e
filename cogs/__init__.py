"""Slash commands and buttons: check, call, reply."""
