import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from echomatch_core import InputError, Matcher, Shape, load_shape, with_features
from echomatch_core.datasets.bodies import at_unit_area
from echomatch_core.datasets.joined import labelled_bodies
from echomatch_core.datasets.labelling import labelled
from echomatch_core.datasets.layouts import open_dataset
from echomatch_core.datasets.procedural import animal
from echomatch_core.datasets.symmetry import opposite_vertices
from echomatch_core.evaluation.metrics import score, summarise
from echomatch_core.evaluation.predictions import predictions
from echomatch_core.progress import silent
from echomatch_core.shapes.files import save_off
from echomatch_core.storage import write_text
from echomatch_core.training.anchor_objective import AnchorObjective
from echomatch_core.training.augmentation import augmented
from echomatch_core.training.data import training_data
from echomatch_core.training.optimisers import orthogonalised
from echomatch_core.training.preset import Augmentation, bundled_presets, check_start, load_preset
from echomatch_core.training.run_folder import RunFolder, RunRecord
from echomatch_core.training.starting import starting_model
from echomatch_core.training.trainer import train
from echomatch_core.training.validation import validation_curves, validation_summary

from builders import TINY_FAST, TINY_HEAD, write_map

TINY_PAPER = ["model.extractor={width: 8, blocks: 1}", "model.features=8", "model.eigenpairs=50", "pairs.steps=3"]


@pytest.fixture(scope="module")
def fast():
    return load_preset("fast", [*TINY_FAST, "holdout=[fox]"])


@pytest.fixture(scope="module")
def finished(psmal_like, fast, tmp_path_factory):
    run = RunFolder(tmp_path_factory.mktemp("runs") / "whole")
    assert train(fast, psmal_like.parent, run.path, "cpu").state == "finished"
    return run


@pytest.mark.parametrize("name", bundled_presets())
def test_bundled_presets_load(name):
    assert load_preset(name).steps > 1000


def test_paper_is_the_published_recipe():
    preset = load_preset("paper")
    assert (preset.steps, preset.model.neighbours, preset.pairs.rate, preset.pairs.pruning) == (
        60_000,
        64,
        1e-3,
        "source",
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pairs: {steps: 5, prunning: none}", "'pairs.prunning' .did you mean 'pruning'"),
        ("pairs: {steps: -5}", "pairs.steps"),
        ("pairs: {steps: 5}\npairs: {steps: 6}", "line 2: 'pairs' is given twice"),
        ("seed: 1", "nothing to train"),
        ("pairs: !!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_a_bad_preset_is_named(tmp_path, text, cause):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_preset(tmp_path / "p.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_preset_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "p.yaml").write_text(bundled_presets()["fast"].read_text(), encoding, newline="\r\n")
    assert load_preset(tmp_path / "p.yaml") == load_preset("fast")


def test_a_change_does_not_reach_through_an_alias():
    preset = load_preset("fast", ["anchors.augmentation.rotation=free", "anchors.rate=1e-4"])
    assert (preset.head.augmentation.rotation, preset.anchors.rate) == ("none", 1e-4)


def test_the_papers_augmentation_stays_within_its_bounds():
    rng, how = np.random.default_rng(0), Augmentation(rotation="small", stretch=0.1)
    turned = np.array([augmented(np.eye(3), np.eye(3), how, rng)[0] for _ in range(300)])
    assert 0.9 <= np.linalg.norm(turned, axis=2).min() < 0.93 < 1.07 < np.linalg.norm(turned, axis=2).max() <= 1.1
    assert 0.55 < np.diagonal(turned, axis1=1, axis2=2).min() < 0.75


def test_muon_steps_along_an_orthogonal_matrix():
    values = torch.linalg.svdvals(orthogonalised(torch.randn(2, 16, 48, generator=torch.Generator().manual_seed(0))))
    assert values.min() > 0.6 and values.max() < 1.25


def test_cuts_are_joined_and_labelled_alike(psmal_like):
    bodies = labelled_bodies(open_dataset(psmal_like).samples, silent)
    poses = [animal(0, 1700).posed(pose) for pose in range(3)]

    def own_numbers(body):
        pose = min(poses, key=lambda p: abs(np.sort(p.vertices[:, 0]) - np.sort(body.shape.vertices[:, 0])).max())
        return np.lexsort(pose.vertices.T[::-1])

    assert [len(body.shape) for body in bodies] == [1700] * 3
    assert (own_numbers(bodies[0])[bodies[1].labels] == own_numbers(bodies[1])).mean() > 0.95


@pytest.fixture(scope="module")
def labelled_by_their_fronts():
    """Five poses, renumbered, and linked only in their front halves; and each one's true labels."""
    body, rng = animal(0, 1700), np.random.default_rng(0)
    orders = [rng.permutation(1700) for _ in range(5)]
    poses = [at_unit_area(body.posed(pose)) for pose in range(5)]
    shapes = [
        Shape(pose.vertices[order], np.argsort(order)[pose.faces]) for pose, order in zip(poses, orders, strict=True)
    ]
    front = np.flatnonzero(body.skin.vertices[:, 0] > np.quantile(body.skin.vertices[:, 0], 0.35))
    numbers = [1700 * index + np.argsort(order)[front] for index, order in enumerate(orders)]
    links = np.concatenate([np.stack([numbers[0], own], axis=1) for own in numbers[1:]])
    bodies = labelled(shapes, links, silent)
    return bodies, [at_unit_area(body.skin).vertices[orders[shapes.index(own.shape)]] for own in bodies]


def test_labels_reach_the_limbs_that_no_map_does(labelled_by_their_fronts):
    bodies, at_rest = labelled_by_their_fronts
    for body, true in zip(bodies[1:], at_rest[1:], strict=True):
        misses = np.linalg.norm(at_rest[0][body.labels] - true, axis=1)
        assert misses[true[:, 0] < np.quantile(true[:, 0], 0.35)].mean() < 0.03


def test_left_is_told_from_right_on_a_template_in_any_pose(labelled_by_their_fronts):
    bodies, (at_rest, *_) = labelled_by_their_fronts
    across = at_rest[opposite_vertices(bodies, silent)]
    assert np.linalg.norm(across * (1, 1, -1) - at_rest, axis=1).mean() < 0.025


def test_a_model_that_mirrors_finds_the_same_match_between_two_mirror_images(small_pair):
    matcher = Matcher("psmal-xyz")
    images = (Shape(own.vertices * (1, 1, -1), own.faces[:, ::-1]) for own in (small_pair.a, small_pair.b))
    own, mirrored = matcher.match(small_pair.a, small_pair.b), matcher.match(*images)
    assert (own.nearest_a_to_b == mirrored.nearest_a_to_b).mean() > 0.9


def test_mirror_images_are_set_up_by_the_anchors_and_handed_on(psmal_like, tmp_path):
    train(load_preset("fast", [*TINY_FAST, "model.mirror=true", "head=null"]), psmal_like, tmp_path / "run", "cpu")
    mirror = starting_model(load_preset("finetune", [f"start_from={tmp_path / 'run'}"]), resuming=False).mirror
    torch.testing.assert_close(mirror @ mirror, torch.eye(len(mirror)), atol=1e-3, rtol=0)
    with pytest.raises(InputError, match=r"trained without 'model\.mirror'"):
        starting_model(load_preset("psmal-xyz", ["anchors=null", "start_from=psmal-xyz-echo"]), resuming=False)
    with pytest.raises(InputError, match="is set up by the stage 'anchors'"):
        load_preset("paper", ["model.mirror=true"])


def test_held_out_species_never_train(psmal_like, fast):
    data = training_data(psmal_like, fast)
    assert all("fox" not in sample.name for sample in data.samples["."])
    assert data.validation and all("fox" in sample.name for sample in data.validation)
    with pytest.raises(InputError, match="named after 'yak'"):
        training_data(psmal_like, load_preset("fast", ["holdout=[yak]"]))


@pytest.mark.parametrize("inner", [".", "shapes"])
def test_a_test_split_is_refused(psmal_like, tmp_path, inner):
    shutil.copytree(psmal_like, tmp_path / "test")
    with pytest.raises(InputError, match="is a test split"):
        train(load_preset("paper"), tmp_path / "test" / inner, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_keeps_its_log_and_its_weights(finished, small_pair):
    log = [json.loads(line) for line in (finished.path / "log.jsonl").read_text().splitlines()]
    assert [line["step"] for line in log if "validation" in line] == [0, *finished.saved_steps()] == [0, 4, 8, 12]
    assert finished.last.is_file() and not finished.scratch.exists()
    assert Matcher(finished.path).provenance["training"]["preset"]["holdout"] == ["fox"]
    assert load_preset(finished.path / "preset.yaml") == finished.record().preset


def test_step_0_is_the_score_of_the_starting_weights(finished, psmal_like, fast):
    matcher = Matcher(starting_model(fast, False).eval())
    matches = predictions(training_data(psmal_like, fast).validation, matcher)
    expected = summarise([score(pair, match) for _, pair, match in matches])
    curves = validation_curves(finished.log())
    assert [curve.baseline for curve in curves] == pytest.approx([expected["miou"], expected["geodesic_error"]])


def test_a_summary_says_whether_the_run_helped():
    log = [{"step": step, "validation": {"miou": 70 + step, "geodesic_error": 3 + step}} for step in (0, 2)]
    assert validation_summary(log) == (
        "Validation at step 2. mIoU 72.00, from 70.00 at the start: 2.00 better. "
        "Error 5.00, from 3.00 at the start: 2.00 worse."
    )
    assert validation_summary(log[1:]) == "Validation at step 2. mIoU 72.00. Error 5.00."  # as earlier runs have it


@pytest.mark.parametrize("name", bundled_presets())
def test_the_bundled_presets_need_all_that_they_prepare(name):
    assert load_preset(name).trimmed() == load_preset(name)
    check_start(load_preset(name))


def test_a_short_stage_prepares_what_its_steps_need():
    short = ["start_from=bodies", "copies.steps=30", "head.steps=20"]
    trimmed = load_preset("finetune", short).trimmed()
    assert (trimmed.copies.pieces, trimmed.head.pieces, trimmed.head.pairs) == (30, 20, 20)
    assert load_preset("finetune", short).trimmed(processes=2).copies.pieces == 60
    asked = [load_preset("finetune", [*short, f"copies.pieces={count}"]).trimmed() for count in (100, 500)]
    assert [preset.copies.pieces for preset in asked] == [100, 30 * 4]


@pytest.mark.parametrize("began_earlier", [False, True])
def test_a_run_prepares_only_those_unless_it_began_with_all(poses_folder, tmp_path, began_earlier):
    preset, run = load_preset("fast", [*TINY_FAST, "anchors={steps: 2, pieces: 900}"]), RunFolder(tmp_path / "run")
    if began_earlier:
        record = RunRecord(data="", data_digest=training_data(poses_folder, preset).digest, preset=preset)
        write_text(run.path / "run.json", record.model_dump_json(exclude={"trimmed"}))
    totals = []

    def watch(task, done, total):
        if task == "Deforming and cutting":
            totals.append(total)
            run.request_stop()

    train(preset, poses_folder, run.path, "cpu", watch)
    assert totals == [900 if began_earlier else 8]


def test_a_checkpoint_that_does_not_fit_is_refused_at_once():
    check_start(load_preset("fast", ["start_from=psmal-xyz"]))
    with pytest.raises(InputError, match=r"bodies: has 'model.extractor.width: 160'.*'finetune' takes any"):
        check_start(load_preset("fast", ["start_from=bodies"]))


def test_a_benchmarks_only_split_is_not_taken_to_train_on(psmal_like, tmp_path):
    for split, refusal in (("test", "is a test split"), ("val", "holds no train split")):
        shutil.copytree(psmal_like, tmp_path / f"{split} only" / split)
        with pytest.raises(InputError, match=refusal):
            training_data(tmp_path / f"{split} only", load_preset("paper"))


def test_a_run_that_is_stopped_and_killed_ends_as_an_unbroken_one(finished, psmal_like, fast, tmp_path):
    run = RunFolder(tmp_path / "run")

    def stop_at(*place):
        return lambda task, done, total: run.request_stop() if (task, done) == place else None

    def die(task, done, total):
        if (task, done) == ("Training the head", 2):
            raise KeyboardInterrupt

    assert train(fast, psmal_like, run.path, "cpu", stop_at("Deforming and cutting", 2)).state == "stopped"
    assert train(fast, psmal_like, run.path, "cpu", stop_at("Training the extractor", 5)).step == 6
    with pytest.raises(KeyboardInterrupt):
        train(fast, psmal_like, run.path, "cpu", die)
    assert run.status().state == "stopped"
    assert train(fast, psmal_like, run.path, "cpu").state == "finished"
    torch.testing.assert_close(load_file(run.last), load_file(finished.last), rtol=0, atol=0)
    assert validation_curves(run.log()) == validation_curves(finished.log())


def test_a_folder_is_not_shared_or_reused(finished, psmal_like, fast, tmp_path):
    with pytest.raises(InputError, match="seed was 0, now 1"):
        train(fast.model_copy(update={"seed": 1}), psmal_like, finished.path)
    with finished.claimed(finished.record()), pytest.raises(InputError, match="another process"):
        train(fast, psmal_like, finished.path)
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="is in use"):
        train(fast, psmal_like, tmp_path)


def test_a_nan_step_undoes_the_update_before_it(psmal_like, tmp_path, monkeypatch):
    losses, seen = AnchorObjective.losses, []

    def spoilt(objective, step, rng):
        seen.append(objective.trained.first.weight.detach().clone())
        return {name: loss * (np.nan if step == 2 else 1) for name, loss in losses(objective, step, rng).items()}

    monkeypatch.setattr(AnchorObjective, "losses", spoilt)
    train(load_preset("fast", [*TINY_FAST, "head=null"]), psmal_like, tmp_path / "run")
    assert torch.equal(seen[3], seen[1]) and not torch.equal(seen[2], seen[1])
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "run" / "best.safetensors").values())


def test_training_lowers_the_loss(poses_folder, tmp_path):
    wider = ["anchors.steps=100", "anchors.rate=0.02", "head=null", "model.extractor.dropout=0", "validate_every=100"]
    train(load_preset("fast", [*TINY_FAST, *wider]), poses_folder, tmp_path / "run")
    losses = [line["loss"] for line in RunFolder(tmp_path / "run").log()]
    assert losses[-1] < 0.7 * losses[0]


def test_the_papers_recipe_moves_every_weight(benchmark_folder, tmp_path):
    train(load_preset("paper", [*TINY_PAPER, "validate_every=1"]), benchmark_folder, tmp_path / "run")
    run = RunFolder(tmp_path / "run")
    first, last = load_file(run.step_file(1)), load_file(run.last)
    assert {"functional_map", "overlap", "contrastive"} < run.log()[1].keys()
    assert all(not torch.equal(first[name], last[name]) for name in first)
    assert last["extractor.blocks.0.time"].max() > 1e-4 and last["extractor.blocks.0.time"].min() > 0


def test_own_features_train_and_match(benchmark_folder, tmp_path):
    data = shutil.copytree(benchmark_folder, tmp_path / "data")
    preset = load_preset("paper", [*TINY_PAPER, "model.inputs=5"])
    with pytest.raises(InputError, match="none were given"):
        train(preset, data, tmp_path / "run")
    (data / "features").mkdir()
    for path in (data / "shapes").iterdir():
        np.save(data / "features" / f"{path.stem}.npy", np.tile(load_shape(path).vertices, 2)[:, :5])
    train(preset, data, tmp_path / "run")

    matcher, (a, b) = Matcher(tmp_path / "run"), (load_shape(data / "shapes" / f"{name}1.off") for name in "ab")
    found, given = matcher.match(a, b), matcher.match(with_features(a, -np.tile(a.vertices, 2)[:, :5]), b)
    assert (found.nearest_a_to_b != given.nearest_a_to_b).mean() > 0.5
    with pytest.raises(InputError, match="wrong width: 3 channels, where the model takes 5"):
        matcher.match(with_features(a, a.vertices), b)
    with pytest.raises(InputError, match=r"wrong length.*transposed"):
        with_features(a, a.vertices.T)


@pytest.mark.parametrize("start", ["default", "bodies"])
def test_meshes_with_no_registration_fine_tune_a_bundled_checkpoint(tmp_path, start):
    for seed in range(3):
        save_off(animal(seed, 1500 + seed).posed(0), tmp_path / "scans" / f"scan{seed}.off")
    small = [*TINY_HEAD, "copies.steps=2", "copies.pieces=4", "copies.vertices=128", "validation_pairs=1"]
    train(
        load_preset("finetune", [*small, "holdout=[scan0]", f"start_from={start}"]),
        tmp_path / "scans",
        tmp_path / "run",
    )
    tuned, original = Matcher(tmp_path / "run", "cpu").model, Matcher(start, "cpu").model
    weights = [torch.nn.utils.parameters_to_vector(model.extractor.first.parameters()) for model in (tuned, original)]
    assert 0 < (weights[0] - weights[1]).abs().max() < 0.01
    assert RunFolder(tmp_path / "run").log()[-1]["validation"]["geodesic_error"] < 15
    with pytest.raises(InputError, match="Use the 'finetune' preset"):
        train(load_preset("fast", TINY_FAST), tmp_path / "scans", tmp_path / "other")


def test_a_start_keeps_every_part_that_the_checkpoint_has():
    started, earlier = starting_model(load_preset("dpfm", ["start_from=dpfm"]), False), Matcher("dpfm", "cpu").model
    torch.testing.assert_close(started.attention.state_dict(), earlier.attention.state_dict(), rtol=0, atol=0)


def test_a_width_that_regions_cannot_share_out_is_refused():
    with pytest.raises(InputError, match="width"):
        load_preset("fast", ["model.extractor.width=90"])


def test_a_recipe_for_the_template_model_starts_from_bodies(tmp_path):
    (tmp_path / "p.yaml").write_text("start_from: default\npairs: {steps: 5}")
    started = starting_model(load_preset(tmp_path / "p.yaml"), False)
    torch.testing.assert_close(started.state_dict(), Matcher("bodies", "cpu").model.state_dict(), rtol=0, atol=0)


def test_several_sources_train_together(poses_folder, tmp_path):
    body = animal(1, 1500)
    save_off(Shape(body.skin.vertices[:, [2, 0, 1]], body.skin.faces), tmp_path / "data" / "other" / "rest.off")
    shutil.copytree(poses_folder, tmp_path / "data" / "first")
    shutil.copytree(poses_folder, tmp_path / "data" / "second")
    write_map(tmp_path / "data" / "same.txt", np.arange(1700))
    sources = [
        {"folder": "first", "up": "-y", "cuts": {"view": 1, "holes": 1, "rough": 1}},
        {"folder": "second", "mapped_by": "same.txt"},
        {"folder": "other", "mirror": True, "cuts": {"patch": 1, "full": 1, "remeshed": 1}},
    ]
    changes = [*TINY_FAST, f"sources={json.dumps(sources)}", "anchors.pieces=8"]
    assert train(load_preset("fast", changes), tmp_path / "data", tmp_path / "run").state == "finished"
    assert "other, 1 complete shapes" in Matcher(tmp_path / "run").provenance["training"]["data"]
