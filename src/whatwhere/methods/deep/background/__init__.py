"""What negative pictures look like, and how far a new one departs from them."""
