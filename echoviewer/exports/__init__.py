"""Maps, masks and coloured meshes, for other programs."""
