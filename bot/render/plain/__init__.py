"""Plain text, for the terminal and for messages to build on. It never imports discord.py."""
