"""The one way in: server rules, defaults, attachments and the probe."""
