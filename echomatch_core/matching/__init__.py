"""`Matcher` and `Match`; batches, imported maps and transfer."""
