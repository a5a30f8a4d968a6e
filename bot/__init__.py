"""Popcorn bot: profile GPU kernels from Discord."""
