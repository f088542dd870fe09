"""The benchmark of what a user waits for."""
