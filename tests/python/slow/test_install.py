"""Installs the package into new virtual environments, from a folder and from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
TEXT = "x = input(f32, [4, 6]); output(x.T[1:5].reshape(-1))"
JOB = f"""
import numpy as np, tvjit
a = np.load("in.npy")
assert tvjit.parse({TEXT!r})(a)[0].tolist() == a.T[1:5].ravel().tolist()
assert tvjit.stats()["compiles"] > 0
print(*{{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}})
"""


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the files of this checkout as they are now."""
    folder = tmp_path_factory.mktemp("install") / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "--message=Test"]):
        run("git", *words, cwd=folder)
    return folder


def install(requirement, source, venv):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # The sources then have the same relative paths as for tools/dev, whose objects ccache holds.
    environment.update(
        SKBUILD_BUILD_DIR="build", CMAKE_CXX_COMPILER_LAUNCHER=str(ROOT / "tools/cmake/cached")
    )
    environment.setdefault("CXX", "c++")  # Python would call the same compiler by another name
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--no-cache-dir", requirement, cwd=source, env=environment)
    shutil.rmtree(source / "build", ignore_errors=True)


@pytest.mark.parametrize("requirement", [".[cuda]", "git+file://{source}"], ids=["folder", "git"])
def test_install(source, tmp_path, requirement):
    venv = tmp_path / "venv"
    install(requirement.format(source=source), source, venv)
    alone = dict(cwd=tmp_path, env=dict(PATH=str(venv / "bin"), TVJIT_CACHE_MB="0"))
    a = np.arange(24, dtype=np.float32).reshape(4, 6)
    np.save(tmp_path / "in.npy", a)

    loaded = [Path(name) for name in run("python", "-c", JOB, **alone).split()]
    assert not [path for path in loaded if "llvm" in str(path).lower()]
    ours = [path for path in loaded if path.name.startswith(("libtvjit", "_core."))]
    assert len(ours) == 3 and all(path.is_relative_to(venv) for path in ours)
    assert not [path for path in ours if ".symtab" in run("readelf", "--sections", path)]
    assert {"_core.pyi", "py.typed"} <= {path.name for path in venv.glob("lib/*/site-packages/tvjit/*")}

    run("tvjit-run", "-e", TEXT, "in.npy", "-o", "out.npy", **alone)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), a.T[1:5].ravel())
    assert "__global__" in run("tvjit-dump", "-e", TEXT, "--stage", "cuda", **alone)
    if requirement.endswith("[cuda]"):
        assert list(venv.glob("lib/*/site-packages/nvidia/cu13/lib/libnvrtc.so.13"))
        assert ".entry" in run("tvjit-dump", "-e", TEXT, "--stage", "ptx", **alone)
