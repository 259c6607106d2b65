"""Runs every code block of the README and the docs, and checks the links between them.

A `text` block is not code. Straight after a program, it is what that prints. In a `console` block, each `$`
line is followed by what it prints. The commands of an `sh` block build the project, so .ci/run runs them.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TVJIT_BUILD_DIR", ROOT / "build"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(.*?)\n(.*?)^```\n(?:\n?```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)


def blocks():
    for page in PAGES:
        text = page.read_text()
        for match in BLOCK.finditer(text):
            # tests/views compiles that page's blocks together with its tables.
            if match[1] != "text" and page.name != "source-apis.md":
                yield pytest.param(
                    *match.groups(), id=f"{page.name}:{text.count(chr(10), 0, match.start()) + 1}"
                )


def run(command, folder):
    paths = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}", "PYTHONPATH": f"{BUILD}/python"}
    done = subprocess.run(
        command, cwd=folder, env=os.environ | paths, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def compiled(language, source, folder):
    compiler = (
        [os.environ.get("CC", "cc"), "-std=c99"]
        if language == "c"
        else [os.environ.get("CXX", "c++"), "-std=c++20"]
    )
    run(
        [*compiler, f"-I{ROOT}/include", source, f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ltvjit"],
        folder,
    )
    return folder / "a.out"


@pytest.mark.parametrize(("language", "code", "printed"), list(blocks()))
def test_block(language, code, printed, tmp_path):
    source = tmp_path / f"block.{language.split()[-1] if language else ''}"
    source.write_text(code)
    if language == "sh":
        assert set(code.splitlines()) <= set((ROOT / ".ci/run").read_text().splitlines())
    elif language == "console":
        (tmp_path / "docs").symlink_to(ROOT / "docs")
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.MULTILINE):
            assert run(["bash", "-c", command], tmp_path) == shown
    elif language == "python tv":
        run(["tvjit-run", source, "--device", "cpu"], tmp_path)
    else:
        assert language in ("python", "c", "cpp"), "no test knows how to run this block"
        command = [sys.executable, source] if language == "python" else [compiled(language, source, tmp_path)]
        assert run(command, tmp_path) == (printed or "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", BLOCK.sub("", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
