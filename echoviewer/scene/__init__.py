"""The only code that draws shapes with Polyscope."""
