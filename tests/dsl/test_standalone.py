"""Builds standalone files with nvcc, and holds their launchers against NumPy."""

import contextlib
import ctypes
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest

import check
import generate
import tv
import tvjit

BUILD = Path(tvjit._core.__file__).parents[2]
WORKLOADS = sorted((Path(__file__).parents[2] / "tools/bench/workloads").glob("*.tv"))
INVALID_VALUE = 1

FIXED = {
    "transposed": "x = input(f16, [70, 96]); output(x.T)",
    "views": "x = input(i32, [6, 8]); y = x[1:, ::-3]; output(x, y, y, x[:0])",
    "unused": "x = input(i8, [3]); y = input(i8, [5]); z = input(i8, [5]); output(z - 2 * y)",
    "rounded": "x = input(f32, [999]); y = input(f64, [999]); output(x * x + x * 0.3, y * y - y)",
    "zeros": "x = input(f32, [99]); z = x.astype(f64) * 0; output(maximum(x * 0, -0.0), minimum(z, -z))",
    "constants": """x = input(u8, [5, 4])
output(x * constant(i32, [7, -300, 2, 0]) + constant(u8, [0, 0, 0, 0]))""",
    "folds": """x = input(f32, [70, 300]); y = input(u8, [5, 9000])
output(x / sqrt((x * x).sum(-1, keepdims=True)), x.sum(0), y.max(-1))""",
    "scatter": """x = input(f32, [9, 4]); i = input(i64, [20], values=[-9, 9]); v = input(f32, [20, 4])
output(x.put(i, v, 0).T * 2)""",
}
# The file is written for a batch of 4.
BATCHED = {
    "channels_last": "x = input(f32, [{batch}, 5, 6, 7]); output(x.permute(0, 2, 3, 1))",
    "padded_rows": """x = input(u8, [{batch}, 3, 10]); w = input(f32, [13])
output((x.pad([[0, 0], [0, 0], [1, 2]], value=7) * w).reshape(-1, 13), x[:, ::-1])""",
    "embedding": """table = input(f16, [4, 24]); tokens = input(i64, [{batch}, 5], values=[-4, 4])
output(table.take(tokens, 0))""",
    "sorted_rows": """x = input(i16, [{batch}, 9]); order = input(i32, [{batch}, 7], values=[0, 9])
output(x.take_along_axis(order, 1))""",
}


def dump(text, *options):
    command = [BUILD / "bin/tvjit-dump", "-e", text, "--stage", "standalone", *options]
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode != 0:
        raise ValueError(ran.stderr)
    return ran.stdout


def build(nvcc, source, output, *options):
    output.with_suffix(".cu").write_text(source)
    flags = ["-Werror", "all-warnings", "-Xcompiler", "-Wall,-Werror,-fPIC", "-o", output]
    subprocess.run([nvcc, *flags, output.with_suffix(".cu"), *options], check=True)


class Gpu:
    """Uses the driver alone, as a program without tvjit would."""

    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, self.stream = c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuStreamCreate", byref(self.stream), 1)

    def call(self, name, *arguments):
        assert self.driver[name](*arguments) == 0, name

    def allocate(self, size):
        address = c_uint64()
        if size > 0:
            self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address

    def upload(self, array):
        address, data = self.allocate(array.nbytes), array.tobytes()
        self.call("cuMemcpyHtoDAsync_v2", address, data, c_size_t(len(data)), self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return address

    def download(self, address, like):
        found = np.empty(like.shape, like.dtype)
        if found.size > 0:
            self.call(
                "cuMemcpyDtoHAsync_v2",
                c_void_p(found.ctypes.data),
                address,
                c_size_t(found.nbytes),
                self.stream,
            )
        self.call("cuStreamSynchronize", self.stream)
        return found


class Launchers:
    """Many standalone files as one library, since each run of nvcc takes seconds."""

    def __init__(self, nvcc, folder, sources):
        self.sources, self.gpu = sources, Gpu()
        shim = ["-cudart", "none", "-no-compress", "-gencode", "arch=compute_90,code=compute_90"]
        shim += [f"-L{BUILD}/lib", "-lcudart_shim", "-Xlinker", f"-rpath={BUILD}/lib"]
        build(nvcc, "".join(sources.values()), folder / "launchers.so", "-shared", *shim)
        self.library = ctypes.CDLL(folder / "launchers.so")

    def run(self, name, inputs, likes, batch=None):
        """Gives the outputs, and the fault's state, index and extent."""
        gpu, source = self.gpu, self.sources[name]
        outputs = [gpu.allocate(like.nbytes) for like in likes]
        words = [*map(gpu.upload, inputs), *outputs]
        if scratch := re.search(r"#define \w+_scratch_bytes (\d+)", source):
            words.append(gpu.allocate(int(scratch[1])))
        if batch is not None:
            words.append(c_int64(batch))
        fault = gpu.upload(clear := np.zeros(3, np.int64))
        if "tvjit_fault* fault" in source:
            words.append(fault)
        assert self.library[name](*words, gpu.stream) == 0
        state, index, extent = gpu.download(fault, clear)
        return list(map(gpu.download, outputs, likes)), (state & 0xFFFFFFFF, index, extent)

    def check(self, name, text, batch=None):
        rng = np.random.default_rng(0)
        inputs = [port.random(rng) for port in tv.inputs_of(text)]
        expected = [np.asarray(output) for output in tv.run(text, inputs)]
        found, fault = self.run(name, inputs, expected, batch)
        assert fault == (0, 0, 0)
        assert all(map(check.same_bits, found, expected)), text


@pytest.fixture(scope="module")
def generated(full):
    return {f"generated{seed}": generate.generate("compute", seed, 512) for seed in range(60 if full else 4)}


@pytest.fixture(scope="module")
def generated_batches(full):
    """The programs of one input that are accepted for any batch, with their files."""
    accepted = {}
    for seed in range(600 if full else 20):
        text, name = generate.generate("pieces", seed, 4096), f"batched{seed}"
        with contextlib.suppress(ValueError):
            if len(tv.inputs_of(text)) == 1:
                accepted[name] = text, dump(text, "--name", name, "--any-batch")
    return accepted


@pytest.fixture(scope="module")
def launchers(nvcc, generated, generated_batches, tmp_path_factory):
    sources = {name: dump(text, "--name", name) for name, text in (FIXED | generated).items()}
    sources |= {name: source for name, (_, source) in generated_batches.items()}
    for name, text in BATCHED.items():
        sources[name] = dump(text.format(batch=4), "--name", name, "--any-batch")
    return Launchers(nvcc, tmp_path_factory.mktemp("standalone"), sources)


def test_launchers_give_numpys_bits(launchers, generated):
    assert "scatter_scratch_bytes" in launchers.sources["scatter"]
    for name, text in (FIXED | generated).items():
        launchers.check(name, text)


def test_no_sum_can_be_fused_with_a_product(launchers):
    """The assembler, which the simulator does not run, may fuse any sum that has no rounding mode."""
    ptx = Path(launchers.library._name).read_bytes()
    entries = [entry for entry in ptx.split(b".entry ") if entry.startswith(b"rounded_")]
    assert set(re.findall(rb"\b(?:add|sub|fma)\S*\.f\d+", b"".join(entries))) == {
        b"add.rn.f32",
        b"sub.rn.f64",
    }


@pytest.mark.parametrize("name", BATCHED)
def test_one_file_serves_every_batch(launchers, name):
    for batch in 1, 3, 4, 37:
        launchers.check(name, BATCHED[name].format(batch=batch), batch)


def test_a_file_that_is_accepted_treats_each_item_alike(launchers, generated_batches):
    assert generated_batches
    for name, (text, _) in generated_batches.items():
        (port,) = tv.inputs_of(text)
        x = port.random(np.random.default_rng(0))
        (y,) = tv.run(text, [x])
        items, results = np.split(x, len(x)), np.split(np.asarray(y), len(x))
        for picks in [-1], [*range(len(x)), 1, 0, 1]:
            expected = np.concatenate([results[k] for k in picks])
            (found,), _ = launchers.run(
                name, [np.concatenate([items[k] for k in picks])], [expected], len(picks)
            )
            assert check.same_bits(found, expected), text
    print(f"{len(generated_batches)} generated programs ran for other batches")


def test_a_bad_index_counts_as_zero_and_is_recorded(launchers):
    table = np.arange(96, dtype=np.float16).reshape(4, 24)
    expected = table[None, [3, 1, 0, 2, 3]]
    (found,), fault = launchers.run("embedding", [table, np.array([[3, 1, 99, 2, -1]])], [expected], 1)
    assert fault == (2, 99, 4)
    assert np.array_equal(found, expected)


def test_bad_arguments_are_refused(launchers):
    launch, memory = launchers.library["channels_last"], launchers.gpu.allocate(4096)
    assert launch(memory, c_uint64(memory.value + 1028), c_int64(1), None) == INVALID_VALUE
    assert launch(memory, memory, c_int64(-1), None) == INVALID_VALUE
    assert launch(None, None, c_int64(0), None) == 0
    assert launchers.library["embedding"](memory, memory, memory, c_int64(1), None, None) == INVALID_VALUE


@pytest.mark.parametrize(
    ("result", "why"),
    [
        ("x - x[0]", "for that of x, x is read both item by item and across items"),
        ("x + y.flip(0)", "for that of y, the items of the result do not come from those of y"),
        ("x + arange(4)[:, None]", "items are mixed or treated differently"),
        ("x * constant(f32, [[1], [2], [3], [4]])", "has a value for each item"),
    ],
)
def test_a_batch_that_matters_is_refused_by_name(result, why):
    with pytest.raises(ValueError, match=why):
        dump(f"x = input(f32, [4, 6]); y = input(f32, [4, 6]); output({result})", "--any-batch")


def test_the_declarations_are_c(tmp_path):
    (tmp_path / "scatter.cu").write_text(dump(FIXED["scatter"]))
    source = '#define TVJIT_DECLARATIONS_ONLY\n#include "scatter.cu"\nvoid* f(void) { return 0; }\n'
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -fsyntax-only -x c -".split()
    subprocess.run(["cc", *flags], input=source, text=True, check=True, cwd=tmp_path)


def test_every_workload_builds(nvcc, full, tmp_path):
    if not full:
        pytest.skip("needs --full")

    def build_one(path):
        source = dump(path.read_text(), "--name", path.stem)
        try:
            source += dump(path.read_text(), "--name", path.stem + "_batched", "--any-batch")
        except ValueError as error:
            assert "cannot be a run-time argument" in str(error) and path.stem not in (
                "embedding",
                "paged_kv",
            )
        build(nvcc, source, tmp_path / f"{path.stem}.o", "-c", "-arch=sm_90")
        return "_batched" in source

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        batched = list(pool.map(build_one, WORKLOADS))
    print(f"{len(batched)} workloads built, {sum(batched)} of them also for any batch")
    assert any(batched)
