"""The user's own method: as a function, and as `file.py:name`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from echomatch_core import Hints, InputError, Matcher, crop
from echomatch_core.evaluation.metrics import score
from echomatch_core.matching.checkpoints import distinct_names, is_own_method, own_method_digest, own_method_parts

from builders import sphere

CONSTANT = "import numpy as np\n\ndef mine(a, b):\n    return np.full(len(a), {})\n"


def written(folder, text, name="mine.py"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    return f"{folder / name}:mine"


def test_a_function_is_taken_at_its_word_on_the_files_own_vertices(small_pair):
    a, b, truth = small_pair.a, small_pair.b, small_pair.truth
    there, back = truth.a.as_map(len(a)), truth.b.as_map(len(b))
    match = Matcher(lambda a, b: (there, back.tolist())).match(a, b)
    assert_array_equal(match.a_to_b, there)
    assert_array_equal(match.b_to_a, back)
    assert match.confidence > 0.8 and not match.provenance["refined"]
    one_way = Matcher(lambda a, b: there.astype(float)).match(a, b)
    assert_array_equal(one_way.a_to_b, there)
    assert not one_way.b.has_overlap and not one_way.b.has_map


def test_it_follows_crops():
    ball, seen = sphere(), []
    a, b = crop(ball, ball.vertices[:, 0] > 0.5), crop(ball, ball.vertices[:, 1] > 0.5)
    match = Matcher(lambda a, b: seen.append(len(a.faces)) or np.arange(len(a))).match(a, b)
    assert seen == [len(a.faces)]
    assert_array_equal(match.a_to_b, np.where(a.cropped | b.cropped, -1, np.arange(len(a))))


@pytest.mark.parametrize("cropped", [False, True])
def test_it_can_be_refined_and_fixed(small_pair, cropped):
    a, b, true = small_pair.a, small_pair.b, small_pair.truth.a.as_map(len(small_pair.a))
    a = crop(a, np.arange(len(a)) < 30 * cropped)
    rng = np.random.default_rng(0)
    noisy = np.where((true >= 0) & (rng.random(len(a)) < 0.15), rng.integers(len(b), size=len(a)), true)
    rough, smooth = (Matcher(lambda a, b: noisy, refine=refine).match(a, b) for refine in (False, True))
    assert smooth.provenance["refined"] and not smooth.b.has_map and not smooth.b.has_overlap
    assert score(small_pair, smooth).geodesic_error < 0.5 * score(small_pair, rough).geodesic_error
    assert_array_equal(smooth.overlap_a, rough.overlap_a)
    vertex = int(np.flatnonzero(true >= 0)[-1])
    fixed = Matcher(lambda a, b: noisy).match(a, b, hints=Hints(((vertex, int(true[vertex])),)))
    assert fixed.a_to_b[vertex] == true[vertex]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("def mine(a, b):\n    x = 1\n    return 1 / 0\n", 3, "ZeroDivisionError"),
        ("import sys\ndef mine(a, b):\n    sys.exit(3)\n", 3, "SystemExit: 3"),
        ("import sys\nsys.exit()\n", 2, "SystemExit"),
        ("\ndef mine(a, b)\n    pass\n", 2, "SyntaxError"),
        ("\n\nimport no_such_module\n", 3, "no_such_module"),
        ("import numpy\ndef mine(a, b):\n    return numpy.linalg.inv(a.vertices)\n", 3, "LinAlgError"),
        ("\ndef mine(a):\n    pass\n", 2, "TypeError"),
        ("\ndef mine(a, b):\n    return [0, 1, 2]\n", 2, "3 entries"),
        ("def mine(a, b):\n    pass\n", 1, "None"),
        ("def mine(a, b):\n    return a.vertices\n", 1, r"shape \(42, 3\)"),
        ("def mine(a, b):\n    return a.used\n", 1, "bool"),
        ("def mine(a, b):\n    return [0] * len(a), [0]\n", 1, "b_to_a, 1 entries"),
        *((CONSTANT.format(value), 3, "out of range") for value in (42, -2, 0.5, "np.nan")),
    ],
)
def test_a_fault_names_the_file_and_the_line(tmp_path, text, line, cause):
    with pytest.raises(InputError, match=rf"mine\.py, line {line}: .*{cause}"):
        Matcher(written(tmp_path, text)).match(sphere(1), sphere(1))


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Matcher(f"{tmp_path}/mine.py:mine")
    with pytest.raises(InputError, match=r"no function 'mine'\. It defines other"):
        Matcher(written(tmp_path, "def other(a, b): ..."))
    with pytest.raises(InputError, match="name the function too"):
        Matcher(tmp_path / "mine.py")


def test_siblings_are_each_folders_own_and_edits_are_followed(tmp_path):
    text = "def mine(a, b):\n    from helper import VALUE\n    return [VALUE] * len(a)\n"
    names, ball, path = [written(tmp_path / folder, text) for folder in "xy"], sphere(1), list(sys.path)
    digests = set()
    for index, value in ((0, 1), (1, 2), (0, 3)):
        written(tmp_path / "xy"[index], f"VALUE = {value}", "helper.py")
        matcher = Matcher(names[index])
        assert set(matcher.match(ball, ball).a_to_b) == {value}
        assert matcher.method.identity == own_method_digest(names[index])
        digests.add(matcher.method.identity)
    assert len(digests) == 3 and sys.path == path and "helper" not in sys.modules
    written(tmp_path / "x", "\nVALUE = 1 / 0", "helper.py")
    with pytest.raises(InputError, match=r"helper\.py, line 2"):
        Matcher(names[0]).match(ball, ball)


def test_names():
    assert own_method_parts(r"C:\work\mine.py:match") == (Path(r"C:\work\mine.py"), "match")
    assert is_own_method(r"C:\work\mine.py:match") and is_own_method("mine.py:Ours.match")
    assert not any(map(is_own_method, ["default", r"C:\runs\best.safetensors", "mine.py", "a.py:b/run", None]))
    assert distinct_names(["ours.py:match", "theirs.py:match", "x.py:icp2"]) == ["ours:match", "theirs:match", "icp2"]


def test_asking_about_a_name_runs_no_code_and_needs_no_torch(tmp_path):
    name = written(tmp_path, "raise SystemExit(9)")
    script = (
        "import sys; from echomatch_core.matching.checkpoints import *; name = sys.argv[1]; own_method_digest(name); "
        "assert is_own_method(name) and not refines_by_default(name) and refines_by_default('bodies'); "
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, name]).returncode == 0
