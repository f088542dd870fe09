"""The cache in memory."""

import pickle

import numpy as np

from echomatch_core import Matcher, Shape
from echomatch_core.shapes.cache import Cache
from echomatch_core.shapes.working import working_copy


def kilobyte():
    return {"nested": [np.zeros(1000, dtype=np.uint8)]}


def test_what_was_used_least_lately_goes_first():
    cache = Cache(3000)
    for key in "abcad":
        cache.get(key, kilobyte)
    assert [key in cache for key in "abcd"] == [True, False, True, True] and cache.size == 3000


def test_one_piece_of_work_keeps_all_that_it_uses_until_the_next():
    cache = Cache(1000)
    with cache.holding():
        values = [cache.get(key, kilobyte) for key in "abca"]
    assert values[0] is values[3] and cache.size == 3000
    cache.get("d", kilobyte)
    assert cache.size == 1000


def test_reading_drops_nothing_and_what_has_grown_is_counted_later():
    cache = Cache(1000)
    with cache.holding():
        cache.get("a", kilobyte), cache.get("b", kilobyte)
    cache.get("b", kilobyte)["more"] = kilobyte()
    assert "a" in cache
    cache.limit = 3000
    cache.get("c", kilobyte)
    assert "a" not in cache and "b" in cache and cache.size == 3000


def test_a_known_shape_brings_what_was_derived_from_it_and_a_pickle_does_not(small_pair):
    cache, shape = Cache(), Shape(small_pair.a.vertices, small_pair.a.faces)
    working, copy = working_copy(cache.known(shape), "centred"), pickle.loads(pickle.dumps(shape))
    assert not copy.derived and working_copy(cache.known(copy), "centred") is working


def test_two_methods_share_a_cache_and_not_their_results(small_pair):
    cache = Cache()
    first, second = (Matcher(name, cache=cache).encode(small_pair.a) for name in ("bodies", "psmal-xyz"))
    assert first is not second and Matcher("bodies", cache=cache).encode(small_pair.a) is first
    assert cache.size > first.geometry.basis.values.nbytes
