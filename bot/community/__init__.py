"""Members' links, standings, announcements and moderation."""
