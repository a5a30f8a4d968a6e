"""SQLite rows, and the files beside them."""
