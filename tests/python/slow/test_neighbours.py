"""tvjit in one process with PyTorch, JAX and Numba, which bring LLVMs and thread pools of their own."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import run_python

EXAMPLES = Path(__file__).parents[3] / "examples"
USES = dict(
    tvjit="assert tvjit.jit(lambda x: x.T + 1)(a).tolist() == expected",
    torch="assert (torch.from_numpy(a).T + 1).tolist() == expected",
    jax="assert jax.jit(lambda x: x.T + 1)(a).tolist() == expected",
    numba="assert numba.njit(lambda x: x.T + 1)(a).tolist() == expected",
)


@pytest.mark.parametrize("order", [list(USES), list(reversed(USES))], ids="-".join)
def test_either_order(order):
    start = "import numpy; a = numpy.arange(6, dtype='f4').reshape(2, 3); expected = (a.T + 1).tolist()"
    first_uses = [f"import {name}; {USES[name]}" for name in order]
    run_python(
        "\n".join([start, *first_uses, "a = a[:, :2].copy(); expected = (a.T + 1).tolist()", *USES.values()]),
        TVJIT_CACHE_MB="0",
    )


def test_pytorch_tensors():
    run_python("""
        import pytest, torch, tvjit
        for dtype in (torch.bool, torch.int16, torch.bfloat16, torch.float8_e4m3fn, torch.complex64):
            t = torch.arange(12).reshape(3, 4).to(dtype)[1:, ::2]
            x = tvjit.asarray(t)
            back = torch.from_dlpack(x.T)
            assert x.dtype == dtype and back.data_ptr() == t.data_ptr() and back.stride() == t.T.stride()
            assert torch.from_dlpack(x.flip()).tolist() == [row[::-1] for row in t.tolist()[::-1]]
        t = torch.arange(4.0)
        tvjit.asarray(t)[::2] += t[1::2]
        assert tvjit.jit(lambda x: x.flip())(t, out=t) is t and t.tolist() == [3, 5, 1, 1]
        for take in (tvjit.asarray, tvjit.jit(lambda x: x)):
            assert take(torch.tensor([2j]).conj().imag).tolist() == [-2]
            assert take(torch.empty(0, 3)).shape == (0, 3) and take(torch.tensor(5)).item() == 5
            for refused in (torch.ones(1, requires_grad=True), torch.tensor([2j]).conj(), t.to_sparse()):
                with pytest.raises(BufferError):
                    take(refused)
    """)


def test_jax_arrays():
    run_python("""
        import jax.numpy as jnp, pytest, tvjit
        for dtype in (jnp.float32, jnp.bfloat16):
            a = jnp.arange(6, dtype=dtype).reshape(2, 3)
            x = tvjit.asarray(a)
            assert x.dtype == dtype and x.numpy().ctypes.data == a.unsafe_buffer_pointer()
            assert jnp.array_equal(jnp.from_dlpack(tvjit.jit(lambda x: x.T)(a)), a.T)
            with pytest.raises(ValueError, match="read-only"):
                x[0] = 1
    """)


def test_data_loader_workers_forked_after_use():
    run_python(
        """
        import numpy as np, torch, tvjit
        prepare = tvjit.jit(lambda image, k: image.permute(2, 0, 1).astype(tvjit.f32) * k)
        image = np.random.default_rng(0).integers(0, 255, (700, 700, 3), np.uint8)
        prepare(image, 1)

        class Images(torch.utils.data.Dataset):
            def __len__(self):
                return 6

            def __getitem__(self, k):
                # Odd items need a kernel that the parent never compiled.
                return torch.from_dlpack(prepare(image[:, ::-1] if k % 2 else image, k))

        options = dict(batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=120)
        for k, found in enumerate(torch.utils.data.DataLoader(Images(), **options)):
            assert np.array_equal(found, (image[:, ::-1] if k % 2 else image).transpose(2, 0, 1) * float(k))
        assert k == 5 and np.array_equal(prepare(image, 2), image.transpose(2, 0, 1) * 2.0)
        """,
        TVJIT_CACHE_MB="0",
        TVJIT_NUM_THREADS="2",
    )


def test_pytorch_example():
    subprocess.run([sys.executable, EXAMPLES / "pytorch_rotary.py"], check=True)
