"""Presets, the trainer and the run folder."""
