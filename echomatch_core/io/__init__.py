"""From bytes to arrays and back: meshes, maps, landmarks and tables."""
