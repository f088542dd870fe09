"""A shape's operators as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from echomatch_core.arrays import Indices
from echomatch_core.geometry.operators import Operators

_RIDGE = 0.02


@dataclass(frozen=True, eq=False)
class Basis:
    """Of one shape, or with a leading axis, of several samples of equally many vertices."""

    eigenvalues: Tensor  # (k,)
    project: Tensor  # (k, m) from values at the vertices to coefficients
    values: Tensor  # (m, k)
    dx: Tensor  # (m, k)
    dy: Tensor  # (m, k)
    mass: Tensor  # (m,)

    @cached_property
    def diagonal(self) -> Tensor:
        """(m, k) `dx` plus `dy`."""
        return self.dx + self.dy

    @classmethod
    def of(cls, operators: Operators, device: torch.device) -> "Basis":
        mass, eigenvalues, values, dx, dy = (
            torch.from_numpy(array).to(device, torch.float32)
            for array in (
                operators.mass,
                operators.eigenvalues,
                operators.basis,
                operators.basis_dx,
                operators.basis_dy,
            )
        )
        return cls(eigenvalues, values.T.contiguous() * mass, values, dx, dy, mass)

    @classmethod
    def of_samples(cls, samples: Sequence[Operators], device: torch.device) -> "Basis":
        """From `sampled` operators. A ridge fit takes the place of the exact projection."""
        mass, eigenvalues, values, dx, dy = (
            torch.from_numpy(np.stack(arrays)).float()
            for arrays in zip(*(vars(sample).values() for sample in samples), strict=True)
        )
        weighted = values.mT * mass[:, None]
        gram = weighted @ values + _RIDGE * torch.eye(values.shape[-1])
        project = (1 + _RIDGE) * torch.linalg.inv(gram) @ weighted
        return cls(*(tensor.to(device) for tensor in (eigenvalues, project, values, dx, dy, mass)))


def sample_vertices(operators: Operators, count: int, rng: np.random.Generator) -> Indices:
    """(count,) vertices drawn with weights root-of-mass; repeated only if there are too few."""
    weights = np.sqrt(operators.mass, dtype=np.float64)
    return rng.choice(len(weights), count, replace=count > len(weights), p=weights / weights.sum())


def sampled(operators: Operators, rows: Indices) -> Operators:
    """The operators at the vertices that `sample_vertices` drew, which share out the whole area."""
    weights = np.sqrt(operators.mass[rows])
    return Operators(
        weights * (operators.mass.sum() / weights.sum()),
        operators.eigenvalues,
        operators.basis[rows],
        operators.basis_dx[rows],
        operators.basis_dy[rows],
    )
