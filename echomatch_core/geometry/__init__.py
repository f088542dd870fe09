"""Measurements on plain arrays: normals, neighbours, geodesics, operators and rigid fits."""
