"""Benchmark layouts, map files, and shapes made for training."""
