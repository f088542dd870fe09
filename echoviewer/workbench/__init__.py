"""The window's state and actions, with no window."""
