"""The kinds of data that can be exported, and what each is."""

KINDS = {
    "map": "Text: each vertex's match",
    "barycentric": "Text: each vertex's match as a triangle and three weights",
    "mask": "Text: 1 for each vertex in the overlap",
    "ply": "Both meshes in the current view's colours, for MeshLab",
    "glb": "Both meshes in the current view's colours, for Blender",
    "features": "NumPy: the learned features and the soft overlap, a row for each vertex",
    "match": "NumPy: the whole match with its meshes and features, which reopens with no checkpoint",
}
USUAL_KINDS = ("map", "mask", "ply")
