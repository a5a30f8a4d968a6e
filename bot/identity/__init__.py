"""Which Popcorn identity a member's requests carry."""
