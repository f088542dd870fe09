"""`replica.py DATA OUT STOP_AT` trains a tiny run, and saves this process's weights. `torchrun` starts several."""

import os
import sys
from pathlib import Path

import torch

from echomatch_core.training import trainer
from echomatch_core.training.preset import load_preset
from echomatch_core.training.run_folder import RunFolder

from builders import TINY_FAST

if __name__ == "__main__":
    data, out, stop_at = sys.argv[1:]
    models, new_model = [], trainer.starting_model
    trainer.starting_model = lambda *given, **named: models.append(new_model(*given, **named)) or models[0]

    def progress(task, done, total):
        if (task, str(done)) == ("Training the extractor", stop_at):
            RunFolder(Path(out)).request_stop()

    trainer.train(
        load_preset("fast", [*TINY_FAST, "pairs={steps: 2, losses: {functional_map: 0}}"]), data, out, "cpu", progress
    )
    torch.save(models[0].state_dict(), f"{out}-{os.environ['RANK']}.pt")
