"""Many shapes at once: which pairs to match, one pose for all of them, and what follows from that."""
