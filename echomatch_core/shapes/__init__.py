"""`Shape`, its mending, its working copy, its crops, and the cache."""
