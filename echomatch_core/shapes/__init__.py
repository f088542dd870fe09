"""From files to shapes, their working copies, operators and geodesics. NumPy only."""
