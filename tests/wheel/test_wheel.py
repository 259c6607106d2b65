"""Tries the wheels in dist/ as a user would. `tools/dev wheel` makes them and the Pythons, and runs this."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
WORK = Path(os.environ.get("TVJIT_BUILD_DIR", ROOT / "build")) / "wheel"
PYTHONS = sorted(WORK.glob("python3.*"))
EXAMPLE, PRINTED = re.search(
    r"```python\n(.*?)```\n\n```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
).groups()
# Each library of the wheel has a C++ runtime of its own, and errors pass between them.
ERRORS = """
import pytest, tvjit
x = tvjit.asarray([1, 2, 3])
for error, call in [(ValueError, lambda: x.reshape(2)), (IndexError, lambda: x.take(x).tolist()),
                    (ZeroDivisionError, lambda: tvjit.jit(lambda x: 1 / 0)(x))]:
    pytest.raises(error, call)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def venv(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(request.param / "bin/python", "-m", "venv", folder)
    install = [folder / "bin/pip", "install", "--only-binary=:all:"]
    run(*install, "--no-index", "--no-deps", "--find-links", ROOT / "dist", "tvjit")
    run(*install, "tvjit", "pytest")
    return folder


def alone(venv, **variables):
    """With no compiler and no LLVM on the path, and no kernel from a cache."""
    return dict(cwd=venv, env=dict(PATH=str(venv / "bin"), TVJIT_CACHE_MB="0", **variables))


def test_nothing_names_the_toolchain():
    wheels = [zipfile.ZipFile(path) for path in ROOT.glob("dist/tvjit-*.whl")]
    assert len(wheels) == 2
    folder = bytes(WORK / "toolchain/lib") + b"\0"
    assert not [name for wheel in wheels for name in wheel.namelist() if folder in wheel.read(name)]


@pytest.mark.parametrize("venv", PYTHONS, indirect=True, ids=lambda folder: folder.name)
def test_readme(venv):
    assert run("python", "-c", EXAMPLE, **alone(venv)) == PRINTED
    run("python", "-c", ERRORS, **alone(venv))
    assert "__global__" in run(
        "tvjit-dump", "-e", "output(input(f32, [4, 6]).T)", "--stage", "cuda", **alone(venv)
    )


@pytest.mark.parametrize("venv", PYTHONS[1:], indirect=True, ids=lambda folder: folder.name)
def test_suite_on_the_stable_abi(venv):
    """`jit` reads bytecode, which each version changes."""
    run(venv / "bin/pip", "install", "--requirement", ROOT / "tools/requirements/test.txt")
    run("python", "-m", "pytest", "--quiet", ROOT / "tests/python", **alone(venv))


@pytest.mark.parametrize("venv", PYTHONS[:1], indirect=True, ids=lambda folder: folder.name)
def test_oldest_system(venv):
    """glibc 2.17 and an old libgcc, on a CPU that leaves half precision to helpers."""
    libc = WORK / "toolchain/x86_64-conda-linux-gnu/sysroot/lib64"
    (tool,) = venv.glob("lib/python3.*/site-packages/tvjit/bin/tvjit-run")
    old = tool.with_name("old-run")
    run(
        Path(sys.executable).with_name("patchelf"),
        "--set-interpreter",
        libc / "ld-2.17.so",
        "--output",
        old,
        tool,
    )
    system = alone(venv, LD_LIBRARY_PATH=f"{libc}:{WORK}/old-libgcc/lib", TVJIT_CPU="x86-64")
    a = np.linspace(-9, 9, 10**6, dtype=np.float16).reshape(1000, 1000)
    np.save(venv / "in.npy", a)
    text = "x = input(f16, [1000, 1000]); output(x.T * x)"
    run(old, "-e", text, "in.npy", "-o", "out.npy", **system)
    np.testing.assert_array_equal(np.load(venv / "out.npy"), a.T * a)
