"""Runs `echoviewer ARGUMENTS` as it is, and after each frame writes where its widgets are and what it holds."""

import json
import os
import signal
import sys
from pathlib import Path

WIDGETS = (
    *("Button", "SmallButton", "Checkbox", "SliderInt", "SliderFloat", "Selectable", "MenuItem", "BeginMenu"),
    *("BeginCombo", "InputTextWithHint", "InputInt", "InputDouble", "InvisibleButton"),
)


def state_of(window):
    from echoviewer.views.surfaces import form

    bench = window.bench
    canvas = window.collection.canvas if bench.many.is_shown else window.canvas
    solved, report = bench.pair.solved, bench.failures.report
    return {
        "session": bench.session.model_dump(mode="json"),
        "current": bench.pair.is_current or bench.many.is_current,
        "busy": any(worker.busy for worker in bench.workers) or window.canvas.is_turning or window.canvas.is_unfinished,
        "at rest": window.is_at_rest,
        "ahead": len(bench.pair.ahead.ready),
        "improving": bool(solved and any(result.improving for result in solved.results)),
        "error": bench.error,
        "notice": bench.notice,
        "tab": window.tab,
        "asking": window.chooser.question and window.chooser.question.title,
        "labels": [result.label for result in solved.results] if solved else [],
        "entries": [entry.name for entry in bench.failures.entries()],
        "evaluated": list(report.methods) if report else [],
        "sweeps": list(bench.sweeps),
        "preview": bench.exporting.preview is not None,
        "training": bench.training.status.model_dump(),
        "workers": [worker._link.process.pid for worker in bench.workers if worker._link],
        "matrix": window.collection.pairs.rect and list(vars(window.collection.pairs.rect).values()),
        "torch": "torch" in sys.modules,
        "cells": [
            {
                "rect": list(vars(placed.rect).values()),
                "points": placed.project()[form(placed.shape).faces[::97, 0], :2].round().tolist(),
            }
            for placed in canvas.placements.values()
        ],
    }


def install(out):
    import polyscope as ps
    import polyscope.imgui as im
    import polyscope.implot as ip

    from echoviewer.panels import pacing
    from echoviewer.panels.window import Window

    pacing._IDLE_GLANCE = 0.01  # so that the driver's request for a frame is soon seen

    widgets, texts, plots, frames, typed = {}, [], {}, [0], [""]

    def recording(original):
        def widget(label, *rest, **named):
            start = im.GetCursorScreenPos()
            result = original(label, *rest, **named)
            if original.__name__ == "InputTextWithHint" and im.IsItemActive():
                typed[:] = [result[1]]
            opens_window = result is True and original.__name__ in ("BeginCombo", "BeginMenu")
            if not opens_window and im.IsItemVisible():
                widgets[label] = [*im.GetItemRectMin(), *im.GetItemRectMax()]
            elif opens_window:
                widgets[label] = [*start, *start]
            return result

        return widget

    for name in WIDGETS:
        setattr(im, name, recording(getattr(im, name)))
    write_text, scatter, frame = im.TextUnformatted, ip.PlotScatter, Window._frame
    im.TextUnformatted = lambda text: (texts.append(text), write_text(text))

    headings, heading = [], im.SeparatorText
    im.SeparatorText = lambda text: (headings.append(text), heading(text))

    def probed_scatter(label, xs, ys):
        plots[label] = [ip.PlotToPixels(x, y) for x, y in zip(xs, ys, strict=True)]
        scatter(label, xs, ys)

    def probed_frame(window):
        widgets.clear(), texts.clear(), headings.clear()
        signal.signal(signal.SIGUSR1, lambda *_: window.pacing.stir(1))
        frame(window)
        frames[0] += 1
        found = state_of(window) | {
            "frame": frames[0],
            "widgets": widgets,
            "texts": texts,
            "plots": plots,
            "headings": headings,
            "typed": typed[0],
            "size": list(im.GetIO().DisplaySize),
            "scale": ps.get_ui_scale(),
        }
        out.with_suffix(".new").write_text(json.dumps(found))
        out.with_suffix(".new").replace(out)

    ip.PlotScatter, Window._frame = probed_scatter, probed_frame


if __name__ == "__main__":
    from echoviewer.cli import main

    install(Path(os.environ["PROBE_FILE"]))
    main()
