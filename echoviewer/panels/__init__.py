"""The window: one module a panel."""
