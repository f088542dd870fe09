"""What the extractor is fed."""
