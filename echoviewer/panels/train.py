"""Setting up a run, and watching one."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import polyscope.imgui as im

from echomatch_core.errors import InputError
from echomatch_core.matching.checkpoints import CHECKPOINT_SUFFIXES, bundled_names, short_name
from echomatch_core.model.config import MAX_NEIGHBOURS
from echomatch_core.training.preset import Preset, bundled_presets, check_start, flattened, load_preset
from echoviewer.document.files import SESSION_SUFFIXES
from echoviewer.document.outputs import free_name
from echoviewer.panels import widgets as ui
from echoviewer.panels.chooser import Question
from echoviewer.panels.opening import Opening
from echoviewer.panels.run_curves import draw_curves, stage_title
from echoviewer.panels.theme import BAD, MUTED, px
from echoviewer.views.controls import in_window_words
from echoviewer.workbench.launching import command_text, setting
from echoviewer.workbench.training import train_arguments
from echoviewer.workbench.workbench import Workbench

_ROTATIONS = {
    "none": "None",
    "small": "30° about each axis",
    **{f"about_{axis}": f"Any, about {axis}" for axis in "xyz"},
    "free": "Any",
}
_PRUNINGS = {"source": "The source, as in the paper", "none": "Neither shape", "both": "Both shapes"}
_COUNTS = {
    "pieces": "The deformed, cut pieces that are prepared. It follows the steps, until you type a number.",
    "pairs": "The pairs that are prepared. It follows the steps, until you type a number.",
}
_LOSSES = {"functional_map": "Func. map", "overlap": "Overlap##loss", "contrastive": "Contrastive"}
_PAIR_STAGE = {"steps": 1000, "rate": 0.0002}  # when it is added to a preset that has none


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return (
        f"{seconds:.0f} s"
        if seconds < 90
        else f"{minutes} min"
        if minutes < 90
        else f"{minutes // 60} h {minutes % 60} min"
    )


def _words(changes: dict[str, Any]) -> list[str]:
    return [setting(key, value) for key, value in changes.items()]


class TrainPanel:
    def __init__(self, bench: Workbench, opening: Opening) -> None:
        self._bench, self._opening, self._training = bench, opening, bench.training
        self._data, self._out, self._holdout = "", "", ""
        self._page, self._watched = "new", bench.training.run
        self._name = ""
        self._changes: dict[str, Any] = {}
        self._preset: Preset | None = None  # with those changes, and no more pieces than its steps need
        self._values: dict[str, Any] = {}  # its settings, by their dotted keys
        self._starts: list[str | None] = []  # the bundled checkpoints that it can start from; None is new weights

    def draw(self) -> None:
        if not self._name:
            self._choose("fast")
        if self._training.run is not self._watched:
            self._page, self._watched = "run", self._training.run
        pages = {
            "new": ("New run", "Choose a preset and data."),
            "run": ("Watch a run", "One started here, or from a shell."),
        }
        self._page = ui.segments(self._page, pages)
        self._form() if self._page == "new" else self._run()

    def _choose(self, name: str) -> None:
        self._load(name, {})
        self._out, self._holdout = (str(free_name(Path("runs") / Path(name).stem)), ", ".join(self._values["holdout"]))
        self._starts = []
        for start in (None, *bundled_names()):
            with suppress(InputError):
                check_start(load_preset(name, [setting("start_from", start)]))
                self._starts.append(start)

    def _load(self, name: str, changes: dict[str, Any]) -> None:
        """Settings that the preset refuses leave the form as it was."""
        preset = load_preset(name, _words(changes))
        if changes.get("start_from"):
            check_start(preset)
        self._name, self._changes, self._preset = name, changes, preset.trimmed()
        self._values = flattened(self._preset.model_dump(mode="json"))

    def _set(self, key: str, value: Any) -> None:
        if value is not None and value != self._values.get(key):
            self._load(self._name, self._changes | {key: value})

    def _start_from(self, start: str | None) -> None:
        self._load(self._name, self._changes | {"start_from": start})

    def _folder_field(self, title: str, attribute: str, example: str, hint: str, save_as: str = "") -> None:
        setattr(self, attribute, ui.text_field(title, getattr(self, attribute), example, hint, -px(34)))
        im.SameLine()
        if ui.button(f"…##{title}", "Browse", -1):
            self._opening.ask(
                Question(hint, lambda path: setattr(self, attribute, str(path)), folders=True, save_as=save_as)
            )

    def _form(self) -> None:
        ui.heading("Recipe and data")
        names = {name: Path(name).name for name in (*bundled_presets(), self._name)}
        hint = "fast: ours, for a CPU, on PSMAL. paper: the published recipe. finetune: default, on your own meshes."
        if (name := ui.choice("Preset", self._name, names, hint, -px(34))) != self._name:
            self._choose(name)
        im.SameLine()
        if ui.button("…##preset", "A preset of your own", -1):
            self._opening.ask(Question("Open a preset", lambda path: self._choose(str(path)), SESSION_SUFFIXES))
        self._starting_checkpoint()
        self._folder_field("Data", "_data", "A benchmark, or complete shapes", "The folder to train on")
        self._folder_field("Run folder", "_out", "", "A new folder for the run", Path(self._out).name or "run")
        self._holdout = ui.text_field(
            "Hold out",
            self._holdout,
            "Such as: lion, fox",
            "Species or shapes that never train, and show whether the run helps.",
        )
        self._set("holdout", self._holdout.replace(",", " ").split())
        self._settings()

        changes = _words(self._changes)
        command = command_text(["echoviewer", *train_arguments(self._name, self._data or "DIR", self._out, changes)])
        im.Spacing()
        if ui.button(
            "Start training", "In a process of its own, which goes on if the window is closed.", ui.share(2), lit=True
        ):
            self._training.start(self._name, self._data, self._out, changes)
        im.SameLine()
        if ui.button("Copy command", command, -1):
            im.SetClipboardText(command)
            self._bench.tell("The command is on the clipboard.")

    def _starting_checkpoint(self) -> None:
        now = self._values["start_from"]
        titles = {start: short_name(start) if start else "New weights" for start in (*self._starts, now)}
        hint = "The checkpoint that the run goes on from. Those that fit the preset's model are listed."
        if (start := ui.choice("Start from", now, titles, hint, -px(34))) != now:
            self._start_from(start)
        im.SameLine()
        if ui.button("…##start", "A checkpoint or a run folder of your own", -1):
            title = "Start from a checkpoint or a run folder"
            self._opening.ask(Question(title, lambda path: self._start_from(str(path)), CHECKPOINT_SUFFIXES, True))

    def _stage_table(self, preset: Preset) -> None:
        with ui.table("stages", {"": 96, "steps": 0, "rate": 0, "pieces": 0, "pairs": 0}) as shown:
            if shown:
                ui.table_row(("", "steps", "rate", *_COUNTS), muted=True)
            for name, stage in preset.stages.items() if shown else ():
                title = stage_title(name)
                im.TableNextRow()
                im.TableNextColumn()
                im.AlignTextToFramePadding()
                ui.text(title, wrap=False)
                im.TableNextColumn()
                self._set(f"{name}.steps", ui.integer(f"##{title} steps", stage.steps, 1, 10**7, "Of this stage."))
                im.TableNextColumn()
                self._set(f"{name}.rate", ui.positive(f"##{title} rate", stage.rate, "The learning rate, at its peak."))
                for key, hint in _COUNTS.items():
                    im.TableNextColumn()
                    if hasattr(stage, key) and not (key == "pieces" and preset.model.scans):
                        count = self._values[f"{name}.{key}"]  # it may just have followed the steps
                        self._set(f"{name}.{key}", ui.integer(f"##{title} {key}", count, 2, 10**6, hint))
                    else:
                        ui.text("–", MUTED)
                        ui.tip(f"This stage prepares no {key}.")

    def _settings(self) -> None:
        ui.heading("Settings")
        assert self._preset is not None
        values, stages = self._values, list(self._preset.stages)
        self._stage_table(self._preset)
        hint = "The model's own ℓ. A head of any ℓ trains on all sizes, and on this one most."
        self._set(
            "model.neighbours",
            ui.slider("Neighbours ℓ##train", values["model.neighbours"], 1, MAX_NEIGHBOURS, "%d", hint, True),
        )
        before = values[f"{stages[0]}.augmentation.rotation"]
        if (rotation := ui.choice("Rotation", before, _ROTATIONS, "How the training shapes are turned.")) != before:
            for stage in stages:
                self._set(f"{stage}.augmentation.rotation", rotation)

        if stages != ["pairs"]:
            wanted = ui.checkbox(
                "Then train on pairs", "pairs" in stages, "A last stage, with the paper's three losses."
            )
            if wanted != ("pairs" in stages):
                self._toggle_pair_stage(wanted)
        if "pairs.steps" in self._values:
            for loss, title in _LOSSES.items():
                key = f"pairs.losses.{loss}"
                weight = ui.slider(title, self._values[key], 0, 2, "%.2f", "The weight of this loss; 0 turns it off.")
                self._set(key, weight and round(weight, 2))
            hint = "Whose features are zeroed outside the true overlap, for the functional map."
            self._set("pairs.pruning", ui.choice("Pruning", self._values["pairs.pruning"], _PRUNINGS, hint))

    def _toggle_pair_stage(self, wanted: bool) -> None:
        others = {key: value for key, value in self._changes.items() if not key.startswith("pairs")}
        self._load(self._name, others | {"pairs": _PAIR_STAGE if wanted else None})

    def _run(self) -> None:
        training, status, width = self._training, self._training.status, ui.share(3)
        if ui.button("Attach…", "Watch any run folder.", width):
            self._opening.run()
        if training.run is None or training.preset is None:
            ui.note("No run is attached.")
            return
        im.SameLine()
        if ui.button("Stop##run", "Once the step is saved.", width, enabled=training.running and not training.stopping):
            training.stop()
        im.SameLine()
        if ui.button("Resume", "From where it stopped.", width, enabled=status.state in ("stopped", "failed")):
            training.resume()
        ui.heading(ui.elided(training.run.path.name, px(330)))
        ui.tip(str(training.run.path))
        self._progress(training.preset)
        follow = ui.checkbox(
            "Redraw the pair with the latest weights", self._bench.follow_training, "As one more column."
        )
        if follow and not self._bench.follow_training:
            self._bench.show_run()
        self._bench.follow_training = follow
        draw_curves(training.log, training.preset)

    def _progress(self, preset: Preset) -> None:
        training, status = self._training, self._training.status
        steps = f"step {status.step:,} of {preset.steps:,}"
        if training.running:
            left = f", {_duration(status.seconds_left)} left" if status.seconds_left is not None else ""
            ui.text("Stopping" if training.stopping else f"{status.task}{left}")
            im.ProgressBar(
                status.done / max(status.total, 1),
                (-1, 0),
                f"{status.done:,} of {status.total:,}" if status.total else "",
            )
            ui.note(f"In all, {steps}.")
        else:
            ui.text(f"{status.state.capitalize()} at {steps}.")
            if status.state == "failed":
                ui.text(in_window_words(status.task), BAD)
