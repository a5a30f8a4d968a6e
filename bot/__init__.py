"""Popcorn bot: profile GPU kernels from Discord."""

from bot import compat

compat.install()
