"""What each chart shows, and drawing it."""
