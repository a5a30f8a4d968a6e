"""What is done with an ended run: delivering, sharing, comparing and erasing it."""
