"""PyTorch's tensors and modules, whose memory moves and whose state changes."""

import pytest
import torch

import tvjit
from support import cost

MOVES = [
    lambda t: t.share_memory_(),
    lambda t: t.resize_(2**25),
    lambda t: t.untyped_storage().resize_(0),
    lambda t: t.set_(torch.zeros(3)),
    lambda t: setattr(t, "data", t.double()),
]


@pytest.mark.parametrize("move", MOVES)
def test_storage_moves_under_a_value_and_a_view(move):
    source = torch.ones(2**24)
    view = tvjit.asarray(source)[1:]
    doubled = view * 2
    move(source)
    assert doubled.numpy()[:2].tolist() == [2, 2]
    for use in (view[:2].tolist, view.copy, lambda: view + 1, lambda: tvjit.jit(lambda x: x + 1)(view)):
        with pytest.raises(ValueError, match="moved its memory"):
            use()


def test_storage_moves_under_a_numpy_array():
    source = torch.ones(2**24)
    view = tvjit.asarray(source.numpy())
    source.share_memory_()
    with pytest.raises(ValueError, match="moved its memory"):
        view[:2].tolist()


@pytest.mark.parametrize(
    "keep", [lambda t: t, lambda t: t[:], torch.Tensor.untyped_storage, torch.Tensor.numpy]
)
def test_a_value_is_copied_only_while_somebody_else_can_write(keep):
    source = torch.ones(2**16)
    x, kept = tvjit.asarray(source), keep(source)
    del source
    with cost() as spent:
        before = x + 1
    assert spent["allocations"] == 1
    kept[3] = 0
    assert before[:4].tolist() == [2] * 4


def test_a_tensor_that_nobody_else_holds_is_not_copied():
    x = tvjit.asarray(torch.ones(2**16))
    with cost() as spent:
        x + 1
    assert spent["allocations"] == 0


def test_a_value_ignores_a_write_through_an_export():
    x = tvjit.ones(3).copy()
    before, shared = x * 2, torch.from_dlpack(x)
    after = x * 3
    shared.zero_()
    assert (x.tolist(), before.tolist(), after.tolist()) == ([0] * 3, [2] * 3, [3] * 3)


def test_a_value_ignores_a_write_through_a_read_only_export():
    x = tvjit.asarray(torch.zeros(4).numpy().astype(">f8"))
    value = x + 1
    torch.from_dlpack(x).add_(5)
    assert value.tolist() == [1] * 4


def test_a_module_may_update_its_buffer_after_reading_it():
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("seen", torch.zeros(2**16))

        @tvjit.jit
        def forward(self, x):
            y = x + self.seen
            self.seen[7].add_(1)
            return y

    m = Counter()
    assert [m(torch.ones(1))[7].item() for _ in range(3)] == [1, 2, 3]


def test_module_in_eval_mode():
    class Mirror(torch.nn.Module):
        @tvjit.jit
        def forward(self, x):
            return x.flip(0) if self.training else x

    m = Mirror()
    m.forward.prepare(torch.arange(3))
    assert m(torch.arange(3)).tolist() == [2, 1, 0]
    m.eval()
    assert m(torch.arange(3)).tolist() == [0, 1, 2]


def test_module_cast_under_a_jit_method():
    class Scale(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.w = torch.nn.Parameter(torch.ones(64), requires_grad=False)

        @tvjit.jit
        def forward(self, x):
            return x * self.w

    m, x = Scale(), torch.ones(64)
    m(x)
    m.double()
    _reuse = [torch.full((64,), -9.0) for _ in range(50)]
    assert m(x).tolist()[:2] == [1, 1] and m(x).dtype == tvjit.f64


@pytest.mark.parametrize("take", [tvjit.asarray, tvjit.from_dlpack, tvjit.jit(lambda x: x)])
def test_unaligned_tensor(take):
    weights = torch.frombuffer(bytearray(17), dtype=torch.bfloat16, offset=1)
    assert take(weights.fill_(3)).tolist() == [3] * 8


@pytest.mark.parametrize(
    "awkward",
    [torch.tensor([2j]).conj().imag, torch.frombuffer(bytearray(17), dtype=torch.float32, offset=1)],
)
def test_a_write_into_a_hidden_copy_is_refused(awkward):
    with pytest.raises(ValueError, match="read-only copy"):
        tvjit.asarray(awkward)[0] = 1
    with pytest.raises(ValueError, match="read-only copy"):
        tvjit.jit(lambda x: x + 1)(awkward, out=awkward)
    with pytest.raises(ValueError, match="copy=False"):
        tvjit.asarray(awkward, copy=False)
