"""Teaching the extractor with no template: two deformed, cut copies of a body have a known true map."""

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

from echomatch_core.arrays import Floats, Indices
from echomatch_core.datasets.bodies import Body
from echomatch_core.datasets.pieces import Cut, true_map
from echomatch_core.geometry.geodesics import geodesic_embedding
from echomatch_core.model.losses import contrastive_loss, soft_labels
from echomatch_core.training.objective import Context, warm_hold_fall
from echomatch_core.training.pool import Piece, Pool
from echomatch_core.training.preset import CopyStage
from echomatch_core.training.sampling import sampled_features
from echomatch_core.training.sources import load_groups

_TEMPERATURE = 0.05


class CopyObjective:
    def __init__(self, stage: CopyStage, context: Context) -> None:
        self._stage, self._model, self.trained = stage, context.model, context.model.extractor
        _, groups = load_groups(context.preset, context.data, context.scratch, context.progress)
        self._pool = Pool("copy-pieces", groups, stage, 40, context)
        firsts = {body.family: body for group in groups for body in reversed(group.bodies)}
        self._places = {family: geodesic_embedding(body.shape, 48) for family, body in firsts.items()}

    def rate_factor(self, step: int) -> float:
        return warm_hold_fall(step, self._stage.steps)

    def losses(self, step: int, rng: np.random.Generator) -> dict[str, Tensor]:
        """Some vertices look for their own place among the sampled vertices of all the batch's pieces."""
        pieces = self._draw_pieces(rng)
        features, origins = sampled_features(self._model, pieces, self._stage, rng)
        home = pieces[0].cut.body
        places = np.concatenate([self._places_on(home, p.cut.body, o) for p, o in zip(pieces, origins, strict=True)])
        flat = features.flatten(0, 1)
        known = np.flatnonzero(np.isfinite(places[:, 0]))
        asking = rng.permutation(known)[: self._stage.vertices]
        squares = torch.from_numpy(cdist(places[asking], places[known], "sqeuclidean")).float().to(flat.device)
        return {"copies": contrastive_loss(flat[asking], flat[known], soft_labels(squares), _TEMPERATURE)}

    def _draw_pieces(self, rng: np.random.Generator) -> list[Piece]:
        """Of one body, or of bodies that are registered with one another."""
        kin = self._pool.kin_of
        related = np.flatnonzero(kin == rng.choice(kin))
        batch = max(2, self._stage.batch)
        return [self._pool[index] for index in rng.choice(related, batch, replace=len(related) < batch)]

    def _places_on(self, home: Body, body: Body, vertices: Indices) -> Floats:
        """(v, 12) where a body's vertices lie in the embedding of `home`; NaN where that is not known."""
        everywhere = np.arange(len(home.shape))
        partners, trusted = true_map(Cut(body, vertices, everywhere), Cut(home, everywhere, everywhere))
        return np.where((trusted & (partners >= 0))[:, None], self._places[home.family][partners], np.nan)
