"""The model that matches any two scans: the network that proposes, the judge of what is registered, and the head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from echomatch_core.arrays import Floats
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.scan_net import ScanNet

FIGURES, CUES, STANDINGS, BODY_FIGURES = 38, 24, 4, 2  # the inputs of the judge, the head and the two calibrations


@dataclass(frozen=True)
class Verdict:
    """Logits, of one hypothesis by itself."""

    right: float
    merit: float  # of its IoU, less for its error; hypotheses are ranked by it
    exact: float  # that it is rigid, and that no bending would improve it
    unrelated: float  # that the two scans are of things that share nothing


class Corrector(nn.Module):
    """A small network that corrects its first input, so that it is of use untrained."""

    def __init__(self, inputs: int, outputs: int, signs: tuple[float, ...]) -> None:
        super().__init__()
        self.blocks = nn.Sequential(nn.Linear(inputs, 64), nn.SiLU(), nn.Dropout(0.1), nn.Linear(64, 64), nn.SiLU())
        self.last, self._signs = nn.Linear(64, outputs), signs
        nn.init.zeros_(self.last.weight)
        nn.init.zeros_(self.last.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.blocks(x)) + 8 * (x[..., :1] - 0.4) * x.new_tensor(self._signs)


class ScanModel(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.extractor = ScanNet()
        self.head = Corrector(CUES, 1, (1,))
        self.judge = Corrector(FIGURES, 4, (1, 0.5, 0, -1))
        self.calibrations = nn.ModuleDict({"scans": nn.Linear(STANDINGS, 1), "bodies": nn.Linear(BODY_FIGURES, 1)})
        for calibration in self.calibrations.values():
            assert isinstance(calibration, nn.Linear)
            nn.init.eye_(calibration.weight)
            nn.init.zeros_(calibration.bias)

    @property
    def device(self) -> torch.device:
        return self.head.last.weight.device

    def keep_times_positive(self) -> None:
        """It has none."""

    def verdict(self, figures: Floats) -> Verdict:
        return Verdict(*self._run(self.judge, figures).tolist())

    def confidence(self, of: str, figures: Floats) -> float:
        return float(1 / (1 + np.exp(-self._run(self.calibrations[of], figures)[0])))

    def overlap_logits(self, cues: Floats) -> Floats:
        return self._run(self.head, cues)[:, 0]

    @torch.no_grad()
    def _run(self, part: nn.Module, inputs: Floats) -> Floats:
        return part(torch.tensor(inputs, dtype=torch.float32, device=self.device)).cpu().numpy()
