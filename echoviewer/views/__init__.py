"""From a match to colours, legends and layouts, in NumPy alone."""
