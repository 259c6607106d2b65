"""Random sequences of views, lazy values and writes, NumPy's too, mirrored eagerly in NumPy."""

import math
import random

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import tvjit

SEEDS = st.integers(0, 2**32)


def overlaps_itself(a):
    offsets = sum(s * grid for s, grid in zip(a.strides, np.indices(a.shape), strict=True))
    return np.unique(offsets).size < a.size


def value(a):
    """tvjit's values are row-major, whatever they were made from."""
    return np.array(a, order="C")


class Mirror:
    """Pairs of a tensor and the array that it must equal. Each step changes both."""

    def __init__(self, rng, device):
        self.rng, self.device, self.pairs, self.log = rng, device, [], []
        self.arrays = []  # Pairs of an array over a tensor's memory, and the array that it must equal.
        self.source()

    def pick(self):
        self.log.append(k := self.rng.randrange(len(self.pairs)))
        return self.pairs[k]

    def key(self, shape):
        def item(n):
            start = self.rng.randrange(n)
            return self.rng.choice(
                [slice(None), slice(start, None), slice(start, None, -1), slice(0, n, 2), start]
            )

        self.log.append(key := tuple(map(item, shape)))
        return key

    def fitted(self, shape):
        """A pair of this shape, made from a live one, which often overlaps what is written."""
        x, a = self.pick()
        size = math.prod(shape)
        if a.shape == shape:
            return x, a
        if a.size < size:
            return x.flatten().tile(size)[:size].reshape(shape), np.resize(a, shape)
        return x.flatten()[-size:].reshape(shape), a.flatten()[-size:].reshape(shape)

    def source(self):
        shape = self.rng.choice([(12,), (3, 4), (4, 4), (2, 3, 2)])
        # From 64 KB on, the host weighs evaluating a reader against copying, as a GPU always does.
        if self.device == "cpu" and self.rng.random() < 0.15:
            shape = (150, 140)
        a = np.arange(math.prod(shape), dtype=np.int32).reshape(shape) + 100 * len(self.log)
        memory = a.copy()
        self.pairs.append((tvjit.asarray(memory, self.device), a))
        if self.device == "cpu" and self.rng.random() < 0.7:
            self.arrays.append((memory, a))
        if self.device == "cpu" and self.rng.random() < 0.3:
            self.pairs.append((tvjit.asarray(memory[::-1]), a[::-1]))

    def subscript(self):
        x, a = self.pick()
        key = self.key(a.shape)
        self.pairs.append((x[key][...], np.asarray(a[key])))

    def view(self):
        x, a = self.pick()
        views = dict(T=(x.T, a.T), flip=(x.flip(), np.flip(a) if a.ndim else a), same=(x[...], a[...]))
        views.update(unsqueeze=(x.unsqueeze(0), a[None]))
        views.update(flat=(x.reshape(-1), a.reshape(-1)))
        views.update(turned=(x.reshape(a.shape[::-1]), a.reshape(a.shape[::-1])))
        if a.ndim == 2:
            diagonal = np.lib.stride_tricks.as_strided(a, [min(a.shape)], [sum(a.strides)])
            views.update(diagonal=(x.diagonal(), diagonal))
        if a.ndim == 1 and a.size > 1:
            windows = np.lib.stride_tricks.sliding_window_view(a, 2, writeable=True)
            views.update(windows=(x.windows(0, 2), windows), pairs=(x.windows(0, 2, 2), windows[::2]))
        self.log.append(name := self.rng.choice(list(views)))
        self.pairs.append(views[name])

    def lazy_value(self):
        x, a = self.pick()
        y, b = self.fitted(a.shape)
        values = dict(
            add=((x + y)[...], a + b),
            flat=(x.flatten(), a.flatten()),
            cast=(x.astype(x.dtype), a),
            tile=(x.tile(1), np.tile(a, 1)),
        )
        values.update(
            roll=(x.roll(1), np.roll(a, 1)), still=(x.roll(0), a), take=(x.take([0, -1]), a.take([0, -1]))
        )
        if a.ndim:
            values.update(concat=(tvjit.concat([x]), a), pad=(x.pad(0), a))
            put = value(a)
            put[0] = b[-1]
            values.update(put=(x.at[[0]].set(y[-1]), put))
        self.log.append(name := self.rng.choice(list(values)))
        self.pairs.append((values[name][0], value(values[name][1])))

    def mixed_value(self):
        """An array as an operand, with no `asarray`."""
        if self.arrays:
            shared, b = self.rng.choice(self.arrays)
            self.pairs.append((tvjit.subtract(shared, 1)[...], value(b - 1)))

    def escape(self):
        """A value and a view that outlive a call, in which their source was lent."""
        x, a = self.pick()
        kept = []
        tvjit.jit(lambda x: kept.extend([(x * 2)[...], x.T]))(x)
        self.pairs += [(kept[0], value(a * 2)), (kept[1], a.T)]

    def to_numpy(self):
        x, a = self.pick()
        if self.device == "cpu":
            self.arrays.append((x.numpy(), a))

    def numpy_write(self):
        if self.arrays:
            shared, a = self.rng.choice(self.arrays)
            key = (*self.key(a.shape), ...)
            shared[key] = a[key] = self.rng.randrange(1000)

    def overwrite_arrays(self):
        for shared, a in self.arrays:
            shared[...] = a[...] = -1

    def drop_array(self):
        if self.arrays:
            self.arrays.pop(self.rng.randrange(len(self.arrays)))

    def evaluate(self):
        tvjit.eval(*(self.pick()[0] for _ in range(self.rng.randint(1, 2))))

    def contiguous(self):
        x, a = self.pick()
        self.pairs.append((x.contiguous(), a if a.flags.c_contiguous else value(a)))

    def copy(self):
        x, a = self.pick()
        self.pairs.append((x.copy(), value(a)))

    def export(self):
        """The same memory, by way of DLPack."""
        x, a = self.pick()
        if min(a.strides, default=0) >= 0:
            self.pairs.append((tvjit.from_dlpack(Producer(x)), a))

    def drop(self):
        if len(self.pairs) > 1:
            self.log.append(k := self.rng.randrange(len(self.pairs)))
            self.pairs.pop(k)

    def read(self):
        x, a = self.pick()
        assert x.tolist() == a.tolist(), self.log

    def assign(self):
        x, a = self.pick()
        key = (*self.key(a.shape), ...)
        y, b = self.fitted(a[key].shape)
        if overlaps_itself(a[key]):
            with pytest.raises(ValueError, match="overlap"):
                x[key] = y
        else:
            x[key], a[key] = y, b.copy()

    def update(self):
        x, a = self.pick()
        y, b = self.fitted(a.shape)
        if not overlaps_itself(a):
            x -= y
            a -= b.copy()

    def scatter(self):
        x, a = self.pick()
        if a.ndim and not overlaps_itself(a):
            self.log.append(index := [self.rng.randrange(len(a)) for _ in range(3)])
            y, b = self.fitted((3, *a.shape[1:]))
            if self.rng.random() < 0.5:
                x[index], a[index] = y, b.copy()
            else:
                x.put_add_in_place(index, y)
                np.add.at(a, index, b.copy())

    def call(self):
        """A recorded function whose argument, destination and output may all overlap."""
        x, a = self.pick()
        y, b = self.fitted(a.shape)
        if overlaps_itself(a):
            return
        if self.rng.random() < 0.5:
            flipped(y, out=x)
            a[...] = np.flip(b) + 1
        else:
            expected = value(b + 1)
            a[...] = np.flip(b).copy()
            self.pairs.append((overwrite(x, y)[...], expected))


class Producer:
    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


@tvjit.jit
def flipped(y):
    return y.flip() + 1


@tvjit.jit
def overwrite(x, y):
    before = y + 1
    x[...] = y.flip()
    return before


class Machine(RuleBasedStateMachine):
    """Each rule is a step of a Mirror. Reading a tensor evaluates it, so only the end compares them all."""

    device = "cpu"

    @initialize(seed=SEEDS)
    def start(self, seed):
        self.mirror = Mirror(random.Random(seed), self.device)

    def step(self, name, seed):
        self.mirror.rng.seed(seed)
        self.mirror.log.append(name)
        getattr(self.mirror, name)()

    @rule(name=st.sampled_from(["subscript", "view"]), seed=SEEDS)
    def take_a_view(self, name, seed):
        self.step(name, seed)

    @rule(name=st.sampled_from(["lazy_value", "lazy_value", "mixed_value", "escape"]), seed=SEEDS)
    def make_a_value(self, name, seed):
        self.step(name, seed)

    @rule(name=st.sampled_from(["assign", "update", "scatter", "call"]), seed=SEEDS)
    def write_with_tvjit(self, name, seed):
        self.step(name, seed)

    @rule(seed=SEEDS)
    def write_with_numpy(self, seed):
        self.step("numpy_write", seed)

    @rule(
        name=st.sampled_from(["source", "export", "to_numpy", "to_numpy", "drop", "drop_array"]), seed=SEEDS
    )
    def share_or_let_go(self, name, seed):
        self.step(name, seed)

    @rule(name=st.sampled_from(["evaluate", "contiguous", "copy", "read"]), seed=SEEDS)
    def look(self, name, seed):
        self.step(name, seed)

    def teardown(self):
        if mirror := getattr(self, "mirror", None):
            mirror.overwrite_arrays()
            for x, a in mirror.pairs + mirror.arrays:
                assert np.array_equal(x, a), mirror.log


def test_sequences(device):
    machine = type("Machine", (Machine,), dict(device=device))
    run_state_machine_as_test(machine, settings=settings(stateful_step_count=24))
