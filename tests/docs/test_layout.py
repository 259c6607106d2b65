"""Holds the tree to the table of folders in architecture.md."""

import itertools
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROOMS = re.findall(r"^\| `((?:compiler|runtime)/\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
PRIVATE_INCLUDE = re.compile(r'^#include "((?:compiler|runtime|tools|tests)/.*)"', re.M)


def includes(folder):
    for path in (ROOT / folder).rglob("*"):
        if path.suffix in (".h", ".cpp"):
            for header in PRIVATE_INCLUDE.findall(path.read_text()):
                yield str(path.relative_to(ROOT)), header


def test_the_table_lists_every_folder():
    entries = [*ROOT.glob("compiler/*"), *ROOT.glob("runtime/*")]
    listed = [path for path in entries if path.is_dir() or path.suffix in (".h", ".cpp")]
    assert sorted(ROOMS) == sorted(str(path.relative_to(ROOT)) for path in listed)


@pytest.mark.parametrize("room", ROOMS)
def test_a_folder_includes_only_those_above_it(room):
    allowed = tuple(f"{above}/" for above in ROOMS[: ROOMS.index(room) + 1])
    assert [(path, header) for path, header in includes(room) if not header.startswith(allowed)] == []


@pytest.mark.parametrize(
    ("folder", "other"),
    [
        ("compiler/host", "compiler/cuda"),
        ("runtime/device/host", "runtime/device/cuda"),
        ("runtime/device/cuda", "runtime/device/host"),
    ],
)
def test_the_targets_know_nothing_of_each_other(folder, other):
    assert [(path, header) for path, header in includes(folder) if header.startswith(other)] == []


@pytest.mark.parametrize("target", ["compiler/cuda", "compiler/host"])
def test_choosing_emitting_and_printing_know_nothing_of_each_other(target):
    for step, other in itertools.permutations(["choose", "emit", "print"], 2):
        assert [pair for pair in includes(f"{target}/{step}") if f"{target}/{other}" in pair[1]] == []


def test_public_headers_include_no_private_ones():
    assert list(includes("include")) == []
