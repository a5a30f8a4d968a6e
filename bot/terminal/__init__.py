"""`popcorn-bot profile`: a profile from a terminal, by the checks and runners of /profile."""
