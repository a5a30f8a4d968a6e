"""What is done with an ended run: presenting, delivering, sharing, comparing and erasing it."""
