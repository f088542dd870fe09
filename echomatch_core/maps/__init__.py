"""`Correspondence`, and all that is done alike to any map: lifting it, and judging it."""
