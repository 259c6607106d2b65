import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import tvjit


def test_example_and_its_shared_cache():
    example = Path(__file__).parents[3] / "examples/dask_halos.py"
    printed = subprocess.check_output([sys.executable, example], text=True, timeout=300)
    counts = re.findall(r"compiles=(\d+) disk_hits=(\d+) launches=(\d+)", printed)
    # Two generations of two workers.
    (compiles, _, launches), (later_compiles, later_hits, _) = np.array(counts, int).reshape(2, 2, 3).sum(1)
    assert compiles > 0 and launches >= 16
    assert later_compiles == 0 and later_hits > 0


def test_programs_closures_and_tensors_travel():
    a = np.arange(6, dtype=np.float32).reshape(2, 3)
    program = tvjit.parse("x = input(f32, [2, 3]); output(x.T)")
    bias = tvjit.asarray(a) * 2
    closure = tvjit.jit(lambda x, axis: x.flip(axis) + bias, static_argnames="axis")
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, n_workers=1) as cluster,
        Client(cluster) as client,
    ):
        assert client.submit(program, a).result()[0].tolist() == a.T.tolist()
        assert client.submit(closure, a, 1).result().tolist() == (a[:, ::-1] + a * 2).tolist()
