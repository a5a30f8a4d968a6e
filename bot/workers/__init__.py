"""Child processes for native code, untrusted files and charts."""
