"""Results that are kept on disk, and those that are worked out ahead."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from echomatch_core import EchoSettings, Hints, Match, Shape, crop, load_shape, with_features
from echomatch_core.matching.checkpoints import checkpoint_file
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.disk_cache import cache_entries
from echomatch_core.shapes.files import save_off
from echoviewer.compute import kept
from echoviewer.compute.kept import Found, Named, Question
from echoviewer.compute.packing import packed, unpacked
from echoviewer.compute.process import Worker
from echoviewer.compute.sharing import Receiver, Sender
from echoviewer.compute.solved import Request
from echoviewer.compute.solving import solve
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Column, Session
from echoviewer.workbench.ahead import Ahead
from echoviewer.workbench.failures import Entry
from echoviewer.workbench.pair_state import PairState

from builders import on_a_floor, sphere

WITHOUT_TORCH = """
import sys
from echomatch_core.shapes.cache import Cache
from echoviewer.cli import main
from echoviewer.compute.jobs import Begin
from echoviewer.document.inputs import Inputs
from echoviewer.document.session import Session

solved = Begin(Session(inputs=Inputs(a="c.off", b="d.off"))).run(lambda *_: None, lambda _: None, Cache())
solved.results[0].match.save("window.npz")
sys.argv = ["echoviewer", "match", "c.off", "d.off", "--out", "again.npz"]
try:
    main()
finally:
    assert "torch" not in sys.modules
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ECHOVIEWER_CACHE", str(tmp_path / "cache"))


def test_a_pair_that_was_matched_needs_no_torch_under_any_names(cli, pair_files, tmp_path):
    assert cli("match", *pair_files, "--out", "first.npz")[0] == 0
    for file, name in zip(pair_files, "cd", strict=True):
        shutil.copy(file, tmp_path / f"{name}.off")
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH], check=True)
    first = Match.load("first.npz")
    for other in map(Match.load, ("window.npz", "again.npz")):
        for own, theirs in ((first.a, other.a), (first.b, other.b)):
            assert all(np.array_equal(value, getattr(theirs, name)) for name, value in vars(own).items())
        assert (other.confidence, other.warning) == (first.confidence, first.warning)
        assert [shape["name"] for shape in other.provenance["shapes"]] == ["c.off", "d.off"]
    assert "0 entries" in cli("cache", "clear")[1] and not list((tmp_path / "cache" / "matches").iterdir())


@pytest.fixture
def asked(small_pair, small_match):
    """Asks the cache, and tells whether the answer had to be computed."""

    def ask(method=Named("default"), during=lambda: None, **changes):  # noqa: B008
        question = replace(Question((small_pair.a, small_pair.b), EchoSettings(), Hints()), **changes)
        computed = []

        def find():
            computed.append(during())
            return Found(small_match, ((), ()), True, None, None)

        np.testing.assert_array_equal(method.found(question, find).match.overlap_a, small_match.overlap_a)
        return bool(computed)

    return ask


def test_whatever_decides_a_result_is_in_its_key(asked, small_pair, tmp_path, monkeypatch):
    a, b = small_pair.a, small_pair.b
    assert asked() and not asked() and not asked(Named("default", refine=True))
    nudged = Shape(a.vertices + 1e-9 * (np.arange(len(a)) == 7)[:, None], a.faces)
    others = (nudged, crop(a, np.arange(len(a)) == 3), with_features(a, np.ones(len(a))))
    for changes in (
        *({"shapes": (other, b)} for other in others),
        {"shapes": (b, a)},
        {"settings": EchoSettings(neighbours=9)},
        {"hints": Hints(mirror=True)},
        {"hints": Hints(((1, 2),))},
        {"rank": 1},
        *({"method": Named(name)} for name in ("bodies", "icp")),
        *({"method": Named("default", **own)} for own in ({"refine": False}, {"simplify": False}, {"device": "cpu"})),
    ):
        assert asked(**changes) and not asked(**changes), changes

    named = replace(a, name=str(tmp_path / "a.off")), b
    assert not asked(shapes=named)
    for value in (0, 1):
        np.save(tmp_path / "a.npy", np.full(len(a), value))
        assert asked(shapes=named)
    monkeypatch.setattr(kept, "state_of_the_code", lambda: "upgraded")
    assert asked()


def test_weights_count_by_their_content(asked, tmp_path):
    mine = Named(shutil.copy(checkpoint_file("default"), tmp_path / "mine.safetensors"))
    assert asked() and not asked(mine)
    shutil.copy(checkpoint_file("bodies"), mine.name)
    assert asked(mine, during=lambda: shutil.copy(checkpoint_file("dpfm"), mine.name))  # as a trainer would
    assert asked(Named("bodies")) and asked(Named("dpfm"))


def test_a_large_file_is_parsed_once_and_anew_when_it_changes(tmp_path, monkeypatch):
    parsed = []
    monkeypatch.setattr(kept, "_LARGE_FILE", 100)
    monkeypatch.setattr(kept, "load_shape", lambda path: parsed.append(path.stem) or load_shape(path))
    for name, scale in (("a", 1), ("b", 1), ("b", 2)):
        save_off(Shape(scale * sphere().vertices, sphere().faces), file := tmp_path / f"{name}.off")
        assert kept.kept_shape(file) == load_shape(file)
    assert parsed == ["a", "b"]


def test_the_users_own_code_always_runs(asked):
    assert asked(Named("mine.py:mine")) and asked(Named("mine.py:mine")) and not cache_entries()


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "another's"])
def test_a_damaged_entry_is_computed_again(asked, damage):
    asked(rank=1)
    (other,) = cache_entries()
    asked()
    (entry,) = cache_entries().keys() - {other}
    whole = entry.read_bytes()
    flipped = whole[:-9000] + bytes([whole[-9000] ^ 1]) + whole[-8999:]
    entry.write_bytes({"cut": whole[:-5], "flipped": flipped, "empty": b"", "another's": other.read_bytes()}[damage])
    assert asked() and not asked()


def test_the_cache_keeps_to_its_limit(asked, monkeypatch):
    asked()
    (size,) = (status.st_size for status in cache_entries().values())
    monkeypatch.setenv("ECHOVIEWER_CACHE_GB", str(2.5 * size / 1e9))
    assert all(asked(rank=rank) for rank in range(1, 4)) and len(cache_entries()) == 2
    monkeypatch.setenv("ECHOVIEWER_CACHE_GB", "0")
    assert asked() and asked() and not cache_entries()


def test_a_kept_warning_names_the_files_as_they_are_now(small_pair, tmp_path):
    save_off(small_pair.b, tmp_path / "b.off")
    for name in ("old.off", "new.off"):
        save_off(on_a_floor(small_pair.a), tmp_path / name)
        request = Request(Inputs(a=str(tmp_path / name), b=str(tmp_path / "b.off")), (Column(checkpoint="fmap"),))
        assert f"floor under {name}" in solve(request, Cache(), posed=False).results[0].match.warning


def test_an_entry_holds_only_our_own_values():
    cloud = Shape(sphere().vertices, [], name="a cloud")
    assert unpacked(packed({"a": (cloud, [None, 1.5])})) == {"a": (cloud, [None, 1.5])}
    outline = b'{"module": "os", "class": "system", "fields": {"command": "true"}}'
    with pytest.raises(ValueError, match="not one of our values"):
        unpacked({"outline": np.frombuffer(outline, dtype=np.uint8)})


def test_a_large_value_crosses_the_pipe_once_and_is_let_go():
    sender, receiver, values = Sender(), Receiver(), [sphere(), np.arange(200_000.0)]
    first, message = receiver.value(sender.message(values)), sender.message(values)
    assert first[0] == values[0] and np.array_equal(first[1], values[1]) and len(message) < 200
    assert all(own is other for own, other in zip(receiver.value(message), first, strict=True))
    values.clear()
    receiver.value(sender.message(None))
    assert not receiver._received


class Stepped(Worker):
    """Works within `poll`, and notes its jobs."""

    def __init__(self):
        super().__init__(inline=True)
        self.jobs = []

    def submit(self, job):
        self.jobs.append(job)
        super().submit(job)


@pytest.fixture
def table(tmp_path):
    (tmp_path / "same.py").write_text("def same(a, b):\n    return list(range(len(a))), list(range(len(b)))\n")
    files = [tmp_path / f"{number}.off" for number in range(7)]
    for number, file in enumerate(files):
        save_off(Shape(sphere().vertices * (1 + number / 10, 1, 1), sphere().faces), file)
    entries = [Entry(file.stem, Inputs(a=str(file), b=str(files[0]))) for file in files[1:]]
    pair = PairState(
        Session(inputs=entries[1].inputs, columns=(Column(checkpoint=f"{tmp_path}/same.py:same"),)), Stepped()
    )
    pair.ahead = Ahead(Stepped())
    pair.poll()
    return pair, entries


def test_the_rows_around_the_open_one_are_ready(table):
    pair, entries = table
    for _ in range(6):
        pair.work_ahead(entries)
    assert [request.inputs for request in pair.ahead.ready] == [entries[row].inputs for row in (2, 3, 0, 4)]
    pair.open(entries[2].inputs)
    assert pair.is_current and pair.solved.shapes[0].name == entries[2].inputs.a  # with no word from its worker

    save_off(sphere(2), changed := Path(entries[3].inputs.a))
    os.utime(changed, ns=(1, 1))
    pair.open(entries[3].inputs)
    assert not pair.is_current
    pair.poll()
    assert pair.is_current and len(pair.solved.shapes[0]) == len(load_shape(changed)) == len(sphere(2))


def test_a_pair_that_is_under_way_is_not_begun_again(table):
    pair, entries = table
    pair.work_ahead(entries)
    pair.open(entries[2].inputs)
    pair.poll()
    solving = [job for worker in (pair.worker, pair.ahead.worker) for job in worker.jobs]
    assert pair.is_current and sum(job.request.inputs == entries[2].inputs for job in solving) == 1


def test_a_row_that_cannot_be_read_says_so_only_when_it_is_opened(table):
    pair, entries = table
    Path(entries[2].inputs.a).write_text("OFF\n")
    for _ in range(6):
        pair.work_ahead(entries)
    assert len(pair.ahead.worker.jobs) == 4 and len(pair.ahead.ready) == 3
    pair.open(entries[2].inputs)
    with pytest.raises(ValueError, match=r"3\.off"):
        pair.poll()
