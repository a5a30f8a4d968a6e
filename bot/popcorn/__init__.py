"""Clients for the Popcorn API and Brev, and the rules for what they accept."""
