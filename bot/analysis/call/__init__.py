"""The whole call of custom_kernel."""
