"""The real bot in a browser, with no accounts."""
