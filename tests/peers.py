"""`python tests/peers.py SCORE PAIRS...` scores `default` beside Open3D, with and without coherent point drift.

SCORE is the field test's `score` program, whose rule judges all three. It needs `pip install open3d pycpd`.
Open3D follows its tutorial on global registration: FPFH, RANSAC and point-to-plane ICP. It is told the ratio of scale.
"""

import sys
import time
from collections import defaultdict
from importlib.machinery import SourceFileLoader
from json import loads
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import open3d
from pycpd import DeformableRegistration
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from echomatch_core import Matcher, load_shape

registration, Search = open3d.pipelines.registration, open3d.geometry.KDTreeSearchParamHybrid
VOXEL, NEAR = 0.015, 0.02  # where the complete shape has unit area


def described(points, faces):
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    if len(faces):
        mesh = open3d.geometry.TriangleMesh(cloud.points, open3d.utility.Vector3iVector(faces.astype(np.int32)))
        cloud.normals = mesh.compute_vertex_normals().vertex_normals
    else:
        cloud.estimate_normals(Search(2 * VOXEL, 30))
        cloud.orient_normals_to_align_with_direction(np.linalg.eigh(np.cov(points.T))[1][:, 0])
    coarse = cloud.voxel_down_sample(VOXEL).normalize_normals()
    return cloud, coarse, registration.compute_fpfh_feature(coarse, Search(5 * VOXEL, 100))


def rigidly_moved(a, b, faces):
    open3d.utility.random.seed(0)
    (source, *coarse_a), (target, *coarse_b) = map(described, (a, b), faces)
    checks = [
        registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
        registration.CorrespondenceCheckerBasedOnDistance(1.5 * VOXEL),
    ]
    start = registration.registration_ransac_based_on_feature_matching(
        coarse_a[0], coarse_b[0], coarse_a[1], coarse_b[1], True, 1.5 * VOXEL,
        registration.TransformationEstimationPointToPoint(), 3, checks,
        registration.RANSACConvergenceCriteria(100_000, 0.999),
    ).transformation  # fmt: skip
    to_plane = registration.TransformationEstimationPointToPlane()
    motion = registration.registration_icp(source, target, VOXEL, start, to_plane).transformation
    return a @ motion[:3, :3].T + motion[:3, 3]


def drifted(a, b):
    own, other = (x[np.random.default_rng(0).permutation(len(x))[:600]] for x in (a, b))
    size = other.std(axis=0).mean()
    settings = {"alpha": 2, "beta": 2, "w": 0.5, "sigma2": (NEAR / size) ** 2, "max_iterations": 50}
    drift = DeformableRegistration(X=other / size, Y=own / size, **settings)
    drift.register()
    return a + size * np.exp(-cdist(a / size, own / size, "sqeuclidean") / (2 * drift.beta**2)) @ drift.W


def nearest(a, b):
    found = {}
    for way, own, other in (("a_to_b", a, b), ("b_to_a", b, a)):
        gaps, found[f"nearest_{way}"] = KDTree(other).query(own)
        found[way] = np.where(gaps < NEAR, found[f"nearest_{way}"], -1)
    return SimpleNamespace(warning=None, **found)


def matches(pair, a, b, matcher):
    """Each method's name, match and seconds."""
    about, start = loads((pair / "pair.json").read_text()), time.perf_counter()
    yield "default", matcher.match(a, b), time.perf_counter() - start
    start, points = time.perf_counter(), b.vertices / about["size_b"]
    moved = rigidly_moved(a.vertices / about["size_a"], points, (a.faces, b.faces))
    yield "Open3D", nearest(moved, points), time.perf_counter() - start
    yield "with CPD", nearest(drifted(moved, points), points), time.perf_counter() - start


def main(score, folders):
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    SourceFileLoader("score", score).exec_module(rule := ModuleType("score"))
    matcher, rows = Matcher("default"), defaultdict(list)
    for pair in (pair for folder in folders for pair in sorted(Path(folder).glob("*/*"))):
        a, b = load_shape(pair / "a.ply"), load_shape(pair / "b.ply")
        for name, match, seconds in matches(pair, a, b, matcher):
            row = rule.judge(pair, a.vertices, b.vertices, match, bool(match.warning)) | {"seconds": seconds}
            print(pair, name, *(f"{key} {value:.2f}" for key, value in row.items()), file=sys.stderr)
            for group in (pair.parent.name, "all"):
                rows[name, group].append(row)
    for (name, group), own in sorted(rows.items()):
        solved, warned, error, seconds = (
            np.array([x[key] for x in own]) for key in ("solved", "warned", "error", "seconds")
        )
        related = np.isfinite(error)
        counts = {"pairs": len(own), "solved": solved.sum(), "wrong, unwarned": (~solved & ~warned).sum()}
        counts["right, warned"] = (solved & warned & related).sum()
        figures = {key: count / len(folders) for key, count in counts.items()} | {"median seconds": np.median(seconds)}
        figures |= {"mean error": error[related].mean()} if related.any() else {}
        print(f"{name:9} {group:10}", *(f"{key} {value:.3g}" for key, value in figures.items()), sep="  ")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
