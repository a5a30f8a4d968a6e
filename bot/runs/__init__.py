"""A run's life: admission, the queue, running it, and what is done with its result."""
