"""Pure functions from models to messages, charts and text. Only `messages` needs discord.py."""
