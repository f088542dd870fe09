"""All that is open and chosen. Nothing here needs a window."""
