"""Leaderboard standings, and the news in their changes."""
