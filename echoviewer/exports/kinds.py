"""The kinds of data that can be exported, and what each is."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the commands' help lists the kinds, and must be quick
    from echoviewer.compute.solved import Result

KINDS = {
    "map": "Text: each vertex's match",
    "barycentric": "Text: each vertex's match as a triangle and three weights",
    "mask": "Text: 1 for each vertex in the overlap",
    "ply": "Both meshes in the current view's colours, for MeshLab",
    "glb": "Both meshes in the current view's colours, for Blender",
    "transform": "Text: the 4 x 4 matrix of a rigid match, from A's frame to B's and back",
    "features": "NumPy: the learned features and the soft overlap, a row for each vertex",
    "match": "NumPy: the whole match with its meshes and features, which reopens with no checkpoint",
}
USUAL_KINDS = ("map", "mask", "ply")
COLLECTION_KINDS = {
    "landmarks": "One table, a TPS file for geomorph, and a Slicer file for each shape",
    "fused": "The fused surface as PLY, with how many scans saw each vertex",
    "variation": "The scores as CSV, and the mean and its modes as PLY",
    "collection": "The whole collection with its fixes, which reopens with no checkpoint",
}


def lack(kind: str, result: "Result") -> str | None:
    """Why a column cannot be exported as that kind, if that is so."""
    if result.fault:
        return f"has no match to export. {result.fault}"
    if kind == "features" and result.match.embeddings is None:
        return "has no features to export. Only a checkpoint, or a match saved with --features, has them."
    if kind == "transform" and result.match.transform is None:
        return "has no transform to export. Only a rigid match has one."
    if kind == "match" and ("maps" in result.match.provenance or "shapes" not in result.match.provenance):
        return "was made elsewhere, and cannot be saved as a match. Export it as a map."
    return None
