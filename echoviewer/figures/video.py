"""A film's files. Its frames wait in a folder beside the output, so a run that is killed can go on from them."""

import hashlib
import io
import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from echomatch_core import __version__
from echomatch_core.errors import InputError, WriteError
from echomatch_core.progress import Progress, tracked
from echomatch_core.storage import move, read_bytes, write_bytes, writing
from echoviewer.document.files import checksums
from echoviewer.document.outputs import numbered
from echoviewer.document.session import Session
from echoviewer.figures.drawing import Drawing
from echoviewer.figures.motion import Film

RATE = 30  # frames a second
_LOOP_FRAMES, _LOOP_MILLISECONDS = 48, 80
_OURS = re.compile(r"[0-9a-f]{12}-\w+\.(png|mp4)|\.[0-9a-f]{12}\.partial\.png")


def frame_count(session: Session) -> int:
    return round(session.figure.seconds * RATE)


def encoder() -> str:
    try:
        import imageio_ffmpeg

        return str(imageio_ffmpeg.get_ffmpeg_exe())
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "An MP4 needs FFmpeg: pip install 'echoviewer[video]'. Or name a folder, which gets numbered PNG files."
        ) from error


class Frames:
    """Each file is named by all that decides it, so none is taken up that another figure has left."""

    def __init__(self, out: Path, session: Session) -> None:
        decided = [__version__, session.model_dump(mode="json"), sorted(checksums(session).items())]
        self._key = hashlib.sha256(json.dumps(decided).encode()).hexdigest()[:12]
        self._folder = Path(f"{out}.frames") if out.suffix else out / "unfinished"
        self._files = [self._folder / f"{self._key}-{number:05d}.png" for number in range(frame_count(session))]

    def draw(self, drawing: Drawing, film: Film, progress: Progress) -> None:
        self._clear(keep=self._files)
        missing = [number for number, file in enumerate(self._files) if not _is_whole(file)]
        total, last, content = len(self._files), None, Future[bytes]()
        with ThreadPoolExecutor(1) as saver:  # one frame is compressed while the next is drawn
            saving = saver.submit(lambda: None)
            for done, number in enumerate(missing, total - len(missing)):
                progress("Drawing frames", done, total)
                if (moment := film.at(number / total)) is not last:
                    content, last = saver.submit(_png, drawing, drawing.composed(drawing.shot(moment=moment))), moment
                saving.result()
                saving = saver.submit(lambda file, own: write_bytes(file, own.result()), self._files[number], content)
            saving.result()
        progress("Drawing frames", total, total)

    def encode(self, out: Path, progress: Progress) -> None:
        """H.264 as players and slides expect it: 4:2:0, in HD's colours, with its index first."""
        scratch = self._folder / f"{self._key}-{np.random.default_rng().integers(1 << 32)}.mp4"
        source = f"-v error -f image2pipe -c:v png -framerate {RATE} -i -"
        colours = "-vf scale=out_color_matrix=bt709:flags=accurate_rnd+full_chroma_int,format=yuv420p,"
        colours += "setparams=color_primaries=bt709:color_trc=bt709"
        coding = "-c:v libx264 -preset fast -crf 17 -movflags +faststart"
        command = [encoder(), *f"{source} {colours} {coding}".split(), f"file:{scratch}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
            assert process.stdin is not None
            with suppress(OSError):  # it has ended, and says why
                for file in tracked(self._files, "Encoding", progress):
                    process.stdin.write(read_bytes(file))
            said = process.communicate()[1].decode(errors="replace").strip()
        if process.returncode:
            reason = said.rpartition("\n")[2] or f"status {process.returncode}"
            raise WriteError(f"{out}: cannot be encoded: {reason}. Its frames are kept for the next try.")
        with writing(out):
            move(scratch, out)

    def deliver(self, out: Path) -> list[Path]:
        """As numbered files, in the place of all those of an earlier and longer film."""
        files = [numbered(out, number) for number in range(1, len(self._files) + 1)]
        with writing(out):
            files[0].parent.mkdir(parents=True, exist_ok=True)
            for source, target in zip(self._files, files, strict=True):
                move(source, target)
            for stale in beyond(out, len(files)):
                stale.unlink()
        return files

    def discard(self) -> None:
        self._clear(keep=())
        with suppress(OSError):
            self._folder.rmdir()

    def _clear(self, keep: Sequence[Path]) -> None:
        for file in set(self._folder.glob("*")) - set(keep):
            if _OURS.fullmatch(file.name):
                with suppress(OSError):
                    file.unlink()


def beyond(out: Path, count: int) -> Iterator[Path]:
    """The numbered files that follow so many."""
    while (file := numbered(out, count := count + 1)).exists():
        yield file


def _is_whole(file: Path) -> bool:
    """A power cut can leave a file short that was written whole."""
    return file.is_file() and read_bytes(file).endswith(b"IEND\xaeB`\x82")


def _png(drawing: Drawing, picture: Image.Image) -> bytes:
    drawing.as_saved(picture).save(content := io.BytesIO(), "png", compress_level=1)
    return content.getvalue()


def write_loop(drawing: Drawing, film: Film, path: Path, progress: Progress) -> None:
    """A short GIF or WebP."""
    times = tracked(range(_LOOP_FRAMES), "Drawing frames", progress)
    frames = [drawing.composed(drawing.shot(moment=film.at(number / _LOOP_FRAMES))) for number in times]
    if path.suffix.lower() == ".gif":  # it has no partial transparency; one palette keeps it from flickering
        frames = [drawing.on_page(frame) for frame in frames]
        sample = Image.fromarray(np.concatenate([np.asarray(frame) for frame in frames[::6]]))
        palette = sample.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=4)
        frames = [frame.quantize(palette=palette) for frame in frames]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=_LOOP_MILLISECONDS, loop=0, quality=90)
