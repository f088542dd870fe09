"""The spectral baseline: wave-kernel descriptors, a functional map, and ZoomOut."""

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask
from echomatch_core.geometry.mesh import edges, lengths, smoothed, unit
from echomatch_core.geometry.nearest import nearest_rows
from echomatch_core.maps.correspondence import Correspondence
from echomatch_core.methods.interface import MethodResult, Query
from echomatch_core.methods.spectra import EIGENPAIRS, Plain, Untrained
from echomatch_core.registration.spectral import zoom_out

_SIZE = 20
_EVERY = 4  # of the descriptors, so many-th also constrain the map as operators
_COMMUTING, _MULTIPLYING, _TURNING = 3.0, 0.3, 0.3
_NEAR_HOME = 0.05  # in the centred frame


class SpectralMap(Untrained):
    """It knows nothing of overlap, so a vertex is in it where the two maps bring it and its neighbours back."""

    def match(self, a: Plain, b: Plain, query: Query) -> MethodResult:
        a_to_b, b_to_a = _point_map(a, b), _point_map(b, a)
        return MethodResult(
            Correspondence(a_to_b, _returning(a, b_to_a[a_to_b])), Correspondence(b_to_a, _returning(b, a_to_b[b_to_a]))
        )

    def functional_map(self, a: Plain, b: Plain, inside: Mask) -> Floats:
        """The one that ZoomOut ends with. It knows nothing of overlap, so nothing is pruned."""
        return (a.operators.basis.T * a.operators.mass) @ b.operators.basis[_point_map(a, b)]


def _point_map(own: Plain, other: Plain) -> Indices:
    """C carries functions on `other` to `own`. It keeps the descriptors, and commutes with their operators."""
    (on_own, own_operators), (on_other, other_operators) = _in_spectrum(own), _in_spectrum(other)
    eye = np.eye(_SIZE)
    system = np.kron(eye, on_other @ on_other.T)  # for C's entries, row after row
    for ours, theirs in zip(own_operators, other_operators, strict=True):
        system += np.kron(eye, theirs @ theirs.T) + np.kron(ours.T @ ours, eye)
        system -= np.kron(ours, theirs) + np.kron(ours.T, theirs.T)
    matrix = np.linalg.solve(system + 1e-9 * np.eye(_SIZE**2), (on_own @ on_other.T).ravel()).reshape(_SIZE, _SIZE)
    first = nearest_rows(own.operators.basis[:, :_SIZE], other.operators.basis[:, :_SIZE] @ matrix.T)
    return zoom_out(first, own.operators, other.operators, range(_SIZE // 2, EIGENPAIRS + 1, 3))


def _in_spectrum(shape: Plain) -> tuple[Floats, list[Floats]]:
    """(k, d) the descriptors, and (k, k) operators: the Laplacian, multiplying by a descriptor, turning about one.

    The last kind changes sign in a mirror, which tells left from right (Ren and others, 2018).
    """
    full, descriptors = shape.operators, shape.wave_kernel
    basis, dx, dy = (array[:, :_SIZE].astype(np.float64) for array in (full.basis, full.basis_dx, full.basis_dy))
    project, coefficients = basis.T * full.mass, (full.basis.T * full.mass) @ descriptors
    operators: list[Floats] = [_COMMUTING * np.diag(full.eigenvalues[:_SIZE] / 500)]
    for values, spectrum in zip(descriptors.T[::_EVERY], coefficients.T[::_EVERY], strict=True):
        slope_x, slope_y = full.basis_dx @ spectrum, full.basis_dy @ spectrum
        turning = project @ (slope_x[:, None] * dy - slope_y[:, None] * dx)
        operators += [_MULTIPLYING * (project * values) @ basis, _TURNING * unit(turning.ravel()).reshape(_SIZE, -1)]
    return project @ descriptors, operators


def _returning(shape: Plain, home: Indices) -> Floats:
    mesh = shape.working.shape
    return smoothed((lengths(mesh.vertices[home] - mesh.vertices) < _NEAR_HOME).astype(float), edges(mesh.faces), 20)
