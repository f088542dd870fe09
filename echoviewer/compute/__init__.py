"""The worker process, its jobs, and their results."""
