"""Scores, reports and comparisons."""
