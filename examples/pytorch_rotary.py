"""Applies a rotary embedding to PyTorch's tensors, with no copy in or out.

With the argument `cuda`, it runs on a stream of PyTorch's, and then as a CUDA graph.
"""

import sys
from typing import Any

import torch

import tvjit


@tvjit.jit
def rotate(x: tvjit.Tensor, cos: tvjit.Tensor, sin: tvjit.Tensor) -> tvjit.Tensor:
    """Takes [batch, position, head, feature], and gives [batch, head, position, feature]."""
    x, half = x.transpose(1, 2), x.shape[-1] // 2
    return x * cos + tvjit.concat([-x[..., half:], x[..., :half]], -1) * sin


def check(found: Any, x: Any, cos: Any, sin: Any) -> None:
    first, second = x.transpose(1, 2).chunk(2, -1)
    assert torch.equal(found, x.transpose(1, 2) * cos + torch.cat([-second, first], -1) * sin)


def check_stream_and_graph(x: Any, cos: Any, sin: Any) -> None:
    out = torch.empty_like(x.transpose(1, 2), memory_format=torch.contiguous_format)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        check(rotate(x.normal_(), cos, sin, out=out), x, cos, sin)

    rotate.prepare(x, cos, sin, out=out)
    tvjit.synchronize("cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rotate(x, cos, sin, out=out)
    x.normal_()
    graph.replay()
    check(out, x, cos, sin)


def main(device: str = "cpu") -> None:
    x = torch.randn(2, 128, 8, 64, device=device)
    angles = torch.rand(128, 32, device=device).repeat(1, 2)
    cos, sin = angles.cos(), angles.sin()
    check(torch.from_dlpack(rotate(x, cos, sin)), x, cos, sin)
    if x.is_cuda:
        check_stream_and_graph(x, cos, sin)
    print(f"equal to PyTorch on {device}")


if __name__ == "__main__":
    main(*sys.argv[1:])
