"""What is too large is refused quickly, under a cap on memory and time."""

import json
import resource
import struct
import subprocess
import sys

import pytest

from echomatch_core import InputError, load_shape


def glb_of(description):
    text = json.dumps({"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}]} | description).encode().ljust(65536)
    return struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text


def points(count):
    return {
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"count": count, "type": "VEC3", "componentType": 5126}],
    }


PLY = b"ply\nformat binary_little_endian 1.0\nelement vertex %d\nproperty float x\nelement face %d\nend_header\n"
# Each file's first bytes, its size if that is larger, and what the message says.
TOO_LARGE = {
    "claims.off": (b"OFF\n999999999999 1 0\n0 0 0\n", 0, "999,999,999,999 vertices"),
    "large.off": (b"OFF\n5000001 1 0\n", 1_900_000_000, "5,000,001 vertices"),
    "large.ply": (PLY % (3, 2**31), 1_900_000_000, "2,147,483,648 faces"),
    "large.stl": (bytes(80) + struct.pack("<I", 38_000_000), 1_900_000_084, "38,000,000 faces"),
    "huge.obj": (b"v 0 0 0\n", 2_100_000_000, "2.1 GB"),
    "claims.glb": (glb_of(points(10**11) | {"nodes": [{"mesh": 0}]}), 0, "100,000,000,000 vertices"),
    "repeats.glb": (
        glb_of(points(10**6) | {"nodes": [{"children": list(range(1, 100))}] + [{"mesh": 0}] * 99}),
        0,
        "99,000,000 vertices",
    ),
    "doubles.glb": (glb_of({"nodes": [{"children": [i + 1, i + 1]} for i in range(60)] + [{}]}), 0, "two parents"),
    "within.obj": (b"v 0 0 0\n", 1_900_000_000, "memory"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory, and files with holes")
def test_each_is_refused_by_name_within_the_caps(tmp_path):
    for name, (start, size, _) in TOO_LARGE.items():
        with (tmp_path / name).open("wb") as file:
            file.write(start)
            file.truncate(max(size, len(start)))

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    command = [sys.executable, "-m", "echoviewer", "check", *TOO_LARGE]
    ended = subprocess.run(
        command, cwd=tmp_path, env={"OPENBLAS_NUM_THREADS": "1"}, preexec_fn=cap, capture_output=True, text=True
    )
    assert ended.returncode == 2
    for line, (name, (*_, cause)) in zip(ended.stderr.splitlines(), TOO_LARGE.items(), strict=True):
        assert line.startswith(f"error: {name}: ") and cause in line


def test_an_obj_is_counted_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr("echomatch_core.io.limits.MOST_VERTICES", 10)
    (tmp_path / "m.obj").write_text("# made up\n" + "v not a number\n" * 11)
    with pytest.raises(InputError, match="holds 11 vertices, past the limit"):
        load_shape(tmp_path / "m.obj")
