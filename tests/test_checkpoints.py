import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from echomatch_core import InputError, Matcher
from echomatch_core.matching.checkpoints import bundled_names, checkpoint_file, distinct_names
from echomatch_core.model.checkpoint import load_checkpoint, save_checkpoint
from echomatch_core.model.config import ModelConfig
from echomatch_core.model.devices import choose_device
from echomatch_core.model.echomatch import EchoMatch


@pytest.fixture
def saved(tmp_path):
    model = EchoMatch(ModelConfig(neighbours=16, extractor={"width": 8, "blocks": 1}))
    save_checkpoint(tmp_path / "m.safetensors", model, {"note": "ü"})
    return tmp_path / "m.safetensors", model


def rewrite(path, change):
    with safe_open(path, "pt") as file:
        record = json.loads(file.metadata()["echomatch"])
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    change(record)
    save_file(weights, path, {"echomatch": json.dumps(record)})


def test_a_checkpoint_carries_its_configuration_and_provenance(saved):
    loaded = load_checkpoint(saved[0])
    assert (loaded.model.config, loaded.provenance) == (saved[1].config, {"note": "ü"})
    torch.testing.assert_close(loaded.model.state_dict(), saved[1].state_dict(), rtol=0, atol=0)


DAMAGE = {
    "damaged": lambda path: path.write_bytes(path.read_bytes()[:-10]),
    "checksum": lambda path: path.write_bytes(path.read_bytes()[:-4] + b"\0\0\0\1"),
    "not an echoviewer checkpoint": lambda path: save_file({"x": torch.zeros(1)}, path),
    "no such checkpoint": lambda path: path.unlink(),
    "do not fit": lambda path: rewrite(path, lambda record: record["config"].update(neighbours=8)),
    "Upgrade": lambda path: rewrite(path, lambda record: record.update(format=2)),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_checkpoint_is_an_error(saved, cause):
    DAMAGE[cause](saved[0])
    with pytest.raises(InputError, match=cause):
        Matcher(saved[0])


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickle_is_never_run(tmp_path):
    torch.save({"networks": Marker(tmp_path / "ran")}, tmp_path / "m.pth")
    with pytest.raises(InputError, match="not safe"):
        Matcher(tmp_path / "m.pth")
    assert not (tmp_path / "ran").exists()


def test_another_models_pth_is_named(tmp_path):
    torch.save({"state_dict": {}}, tmp_path / "m.pth")
    with pytest.raises(InputError, match="not a checkpoint of the authors"):
        Matcher(tmp_path / "m.pth")


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_checkpoints_have_a_card_and_no_paths(name):
    path = checkpoint_file(name)
    assert path.with_suffix(".md").is_file() and path.stat().st_size < 5e6
    assert '"/' not in json.dumps(load_checkpoint(path).provenance)


def test_the_best_of_two_runs_get_different_names(tmp_path):
    paths = [tmp_path / run / "best.safetensors" for run in "xyy"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert distinct_names(["default", *map(str, paths)]) == ["default", "x/best", "y/best", "y/best (2)"]


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_the_order_of_devices(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "zeros", lambda *_, **__: torch.ones(1))
    assert choose_device().type == chosen


def test_an_unusable_device_is_named():
    with pytest.raises(InputError, match="'abacus' cannot be used"):
        choose_device("abacus")
