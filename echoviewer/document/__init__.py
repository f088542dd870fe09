"""All that is open and chosen, as plain data, and the files that it names."""
