"""What moderators do to their server, and operators to the Popcorn service."""
