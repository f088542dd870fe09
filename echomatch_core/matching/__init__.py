"""Running a checkpoint on two shapes, and what comes out."""
