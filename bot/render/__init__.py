"""Pure functions from models to embeds, charts and terminal text."""
