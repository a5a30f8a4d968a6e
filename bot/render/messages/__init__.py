"""Discord messages, within its size limits."""
