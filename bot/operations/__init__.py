"""For whoever runs the bot: its health, its metrics and its doctor."""
