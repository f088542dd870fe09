"""Matching as an integer program over pairs of triangles."""
