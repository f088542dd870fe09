"""From a cell to its pixels, with no OpenGL: a rasteriser finds what is seen, and rays find its light."""
