"""The lines and words of a text mesh. There may be millions, so they stay bytes in an array and are no strings."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from echomatch_core.arrays import Floats, Indices, Mask, blocks
from echomatch_core.io.records import leading_numbers
from echomatch_core.storage import read_bytes

_COMMENT = re.compile(rb"#[^\n]*")
_TAB, _BLANK, _END, _SLASH, _MINUS, _PLUS, _ZERO = b"\t \n/-+0"
_BYTES_AT_ONCE, _LINES_AT_ONCE, _MOST_DIGITS, _USUAL_INDENT = 1 << 20, 1 << 14, 18, 32


def plain_text(path: Path, most: int = -1) -> bytes:
    """With no mark of its encoding, and a line feed at the end of each line."""
    content = read_bytes(path, most).removeprefix(codecs.BOM_UTF8)
    return content.replace(b"\r", b"\n") + b"\n" * (not content.endswith((b"\n", b"\r")))


def uncommented(text: bytes) -> bytes:
    """Without what follows a # on its line."""
    return _COMMENT.sub(b"", text) if b"#" in text else text


class Integers(NamedTuple):
    values: Indices  # (w,) of all words
    is_valid: Mask  # (w,) false for a word that is no integer
    sizes: Indices  # (l,) how many words each line has


@dataclass(frozen=True, eq=False)
class Lines:
    """Some lines of a text, in order."""

    text: np.ndarray  # uint8
    starts: Indices  # of each one's first word
    ends: Indices  # of its line feed

    @classmethod
    def of(cls, content: bytes, offset: int = 0) -> "Lines":
        """Those that are not blank, of a `plain_text`."""
        text = np.frombuffer(content, np.uint8)[offset:]
        parts = blocks(len(text), _BYTES_AT_ONCE)
        ends = np.concatenate([some.start + np.flatnonzero(text[some] == _END) for some in parts])
        starts = np.append(0, ends + 1)[:-1]
        indented = np.flatnonzero(starts < ends)
        for _ in range(_USUAL_INDENT):
            indented = indented[_is_blank(text[starts[indented]]) & (starts[indented] < ends[indented])]
            starts[indented] += 1
        for line in indented:
            starts[line] += np.append(~_is_blank(text[starts[line] : ends[line]]), True).argmax()
        return cls(text, starts, ends)[starts < ends]

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: slice | Mask) -> "Lines":
        return Lines(self.text, self.starts[which], self.ends[which])

    def line(self, index: int) -> str:
        return self.text[self.starts[index] : self.ends[index]].tobytes().decode(errors="replace")

    def after(self, keyword: bytes) -> "Lines":
        """The rest of those whose first word that is."""
        rows = np.flatnonzero(self.text[self.starts] == keyword[0])
        for place, letter in enumerate(keyword[1:], 1):
            rows = rows[self.text[self.starts[rows] + place] == letter]
        rows = rows[_is_blank(self.text[self.starts[rows] + len(keyword)])]
        return Lines(self.text, self.starts[rows] + len(keyword), self.ends[rows])

    def numbers(self, path: Path, width: int, what: str) -> Floats:
        """As `leading_numbers`."""
        table = np.empty((len(self), width))
        for some, text in self._in_blocks():
            rows = text.tobytes().decode(errors="replace").split("\n")[:-1]
            table[some] = leading_numbers(path, rows, width, what, some.start)
        return table

    def integers(self, slashed: bool = False) -> Integers:
        """With `slashed`, each word counts up to its first slash."""
        parts = [_integers(text, slashed) for _, text in self._in_blocks()]
        return Integers(*map(np.concatenate, zip(*parts, strict=True)))

    def _in_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Their bytes, with the line feeds."""
        for some in blocks(len(self), _LINES_AT_ONCE):
            bounds = np.stack([self.starts[some], self.ends[some] + 1], axis=1).ravel()
            text, runs = self.text[bounds[0] : bounds[-1]] if len(bounds) else self.text[:0], np.diff(bounds)
            yield some, text[np.repeat(np.arange(len(runs)) % 2 == 0, runs)] if runs[1::2].any() else text


def _is_blank(letters: np.ndarray) -> Mask:
    return (letters >= _TAB) & (letters <= _BLANK)


def _integers(text: np.ndarray, slashed: bool) -> Integers:
    """All words at once, a digit at a time."""
    is_word = ~_is_blank(text)
    starts = np.flatnonzero(is_word & ~np.append(False, is_word[:-1]))
    signs = text[starts]
    first = starts + ((signs == _MINUS) | (signs == _PLUS))
    at, values = first.copy(), np.zeros(len(starts), dtype=np.int64)
    for _ in range(_MOST_DIGITS):
        digits = text.take(at) - np.uint8(_ZERO)
        if not (goes_on := digits < 10).any():
            break
        values *= 1 + 9 * goes_on.view(np.uint8)
        values += digits * goes_on
        at += goes_on
    is_valid = (at > first) & (_is_blank(text[at]) | ((text[at] == _SLASH) & slashed))
    sizes = np.diff(np.searchsorted(starts, np.flatnonzero(text == _END)), prepend=0)
    return Integers(np.where(signs == _MINUS, -values, values), is_valid, sizes)
