"""The probe: its own source, putting it into a member's file, and reading what it measured."""
