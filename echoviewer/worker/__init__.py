"""The processes that compute, and their requests and answers."""
