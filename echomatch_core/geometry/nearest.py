"""Nearest neighbours in many dimensions, where a tree would be slower than trying all."""

import numpy as np

from echomatch_core.arrays import Floats, Indices

_ENTRIES_AT_ONCE = 1 << 20


def nearest_rows(queries: Floats, among: Floats) -> Indices:
    """(q,) for each of the (q, c) queries, the nearest of the (n, c) rows."""
    middle = among.mean(axis=0)
    among = among - middle
    keys = np.vstack([among.T, -(among**2).sum(axis=1) / 2]).astype(np.float32)
    asked = np.column_stack([queries - middle, np.ones(len(queries))]).astype(np.float32)
    parts = np.array_split(asked, len(asked) * len(among) // _ENTRIES_AT_ONCE + 1)
    return np.concatenate([(part @ keys).argmax(axis=1) for part in parts])
