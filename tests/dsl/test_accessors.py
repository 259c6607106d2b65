"""Reads generated programs through a Kernel's accessor, and holds the elements against NumPy."""

import numpy as np

import check
import generate
import tv
import tvjit


def copy_kernel(rank):
    coordinates = ", ".join(f"at[{axis}]" for axis in range(rank))
    source = f"""
    template <class T, class X>
    __device__ void copy(tvjit::FullTensorWrap<T, 1> out, X x) {{
      for (int k = threadIdx.x; k < out.shapes()[0]; k += blockDim.x) {{
        int at[{rank}];
        for (int axis = {rank} - 1, rest = k; axis >= 0; rest /= x.shape(axis--))
          at[axis] = rest % x.shape(axis);
        *out.ptr(k) = x({coordinates});
      }}
    }}"""
    return tvjit.Kernel(source, "copy")


def test_an_accessor_gives_numpys_bits(full):
    for seed in range(200 if full else 10):
        text = generate.generate("compute", seed, 512)
        rng = np.random.default_rng(seed)
        arrays = [port.random(rng) for port in tv.inputs_of(text)]
        expected = np.asarray(tv.run(text, arrays)[0])
        (lazy,) = tvjit.parse(text).record(*(tvjit.asarray(array, "cuda") for array in arrays))
        out = tvjit.empty(expected.size, dtype=expected.dtype, device="cuda")
        copy_kernel(expected.ndim).launch(tvjit.writable(out), lazy, grid=1, block=32)
        assert check.same_bits(out.numpy(), expected.ravel()), text
