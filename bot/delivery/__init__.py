"""The outbox: each message reaches Discord exactly once."""
