"""The commands of the terminal. `profile` uses the checks and runners of /profile."""
