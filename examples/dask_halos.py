"""Smooths an image by blocks with halos, on a Dask cluster whose workers share one kernel cache.

Needs `pip install "dask[array,distributed]"`. Give a scheduler's address to use a cluster of your own.
"""

import sys
import tempfile
from typing import Any

import dask.array
import numpy as np
from distributed import Client, LocalCluster

import tvjit


@tvjit.jit
def smooth(x: Any) -> Any:
    """The mean of each element's four neighbours. The result lacks the outer ring."""
    return (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) / 4


def smooth_block(block: np.ndarray) -> Any:
    return smooth(block).numpy()


def check(client: Client) -> None:
    image = np.random.default_rng(0).random((1024, 1024), np.float32)
    blocks = dask.array.from_array(image, chunks=256)
    with_halos = dask.array.overlap.overlap(blocks, depth=1, boundary="nearest")
    smoothed = with_halos.map_blocks(smooth_block, chunks=blocks.chunks, meta=image[:0, :0])
    result = client.compute(smoothed).result()

    x = np.pad(image, 1, "edge")
    np.testing.assert_array_equal(result, (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) / 4)
    for worker, counts in client.run(lambda: tvjit.stats()).items():
        print(worker, *(f"{name}={counts[name]}" for name in ("compiles", "disk_hits", "launches")))


def main() -> None:
    if len(sys.argv) > 1:
        with Client(sys.argv[1]) as client:
            return check(client)
    options = dict(host="127.0.0.1", dashboard_address=None, n_workers=2, threads_per_worker=1)
    with (
        tempfile.TemporaryDirectory() as cache,
        LocalCluster(env=dict(TVJIT_CACHE_DIR=cache, TVJIT_NUM_THREADS="1"), **options) as cluster,
        Client(cluster) as client,
    ):
        check(client)
        print("New workers find the kernel on disk:")
        client.restart()
        check(client)


if __name__ == "__main__":
    main()
