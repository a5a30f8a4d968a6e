"""The probe: its own source, and putting it into a member's file."""
