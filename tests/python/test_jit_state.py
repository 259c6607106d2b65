"""`jit` never changes what a function does."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import functools
import gc
import itertools
import math
import textwrap
import threading
import time
import types
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tvjit
from support import assert_same, cost, runs_of

ONE = np.ones(1)
LARGE = 100_000
HALF = 0.5


def test_changed_cell():
    gain = 1.0
    f = tvjit.jit(lambda x: x * gain)
    for k in range(20):
        gain = k
        assert f(ONE).tolist() == f(ONE).tolist() == [k]


def test_changed_global_builtin_helper_default_and_code():
    scope = dict(math=types.ModuleType("math"))
    exec("def helper(k=1, *, j=0): return abs(k) + j + math.pi\ndef f(x): return x * helper() * gain", scope)
    scope["gain"], scope["math"].pi = 1, 0
    f = tvjit.jit(scope["f"])
    for change in [
        "pass",
        "gain = 2",
        "math.pi = 3",
        "abs = lambda k: k + 1",
        "helper.__defaults__ = (5,)",
        "helper.__kwdefaults__['j'] = 7",
        "f.__code__ = (lambda x: -x).__code__",
    ]:
        exec(change, scope)
        assert f(ONE).tolist() == scope["f"](ONE).tolist(), change


def test_random_numbers_differ():
    rng = np.random.default_rng(0)
    f = tvjit.jit(lambda x: x + rng.random(2))
    assert f(np.zeros(2)).tolist() != f(np.zeros(2)).tolist()


class Total:
    value = np.zeros(1)
    calls = 0

    @tvjit.jit
    def add(self, x):
        self.calls += 1
        self.value = self.value + x
        return self.value


def test_assignment_to_self():
    total = Total()
    assert [total.add(ONE).item() for _ in range(3)] == [1, 2, 3]
    assert total.add(ONE) is total.value and total.calls == 4


def test_numpy_arithmetic_on_a_closure_array():
    std = np.ones(1)
    f = tvjit.jit(lambda x: x * (1 / std))
    f(ONE)
    std *= 2
    assert f(ONE).tolist() == [0.5]


def test_int_and_float_in_a_setting():
    @dataclasses.dataclass(frozen=True)
    class Settings:
        gains: tuple

    f, x = tvjit.jit(lambda x, s: x * s.gains[0]), np.array([200], np.uint8)
    f(x, Settings((2,)))
    assert f(x, Settings((2.0,))).tolist() == [400]


def test_method_lets_its_object_go():
    total = Total()
    total.add(ONE)
    alive = weakref.ref(total)
    del total
    gc.collect()
    assert alive() is None


def test_changes_to_containers_reach_the_caller():
    def step(state, log):
        state["w"] = state["w"] + 1
        log.append(len(log))

    f, state, log = tvjit.jit(step), dict(w=np.zeros(1), frozen=ONE), []
    for _ in range(3):
        f(state, log)
    assert (state["w"].tolist(), log) == ([3], [0, 1, 2]) and state["frozen"] is ONE


def test_a_container_is_the_callers_own():
    items, kept = [ONE, (ONE, 2)], []
    pair = items[1]

    @tvjit.jit
    def f(a, more):
        a.append(1), more["b"].append(2), items.append(3), kept.append(a)
        return a, more, a[1][0].flip()

    more = collections.OrderedDict(b=items)
    a, same, _ = f(items, more)
    assert a is items is kept[0] and same is more
    assert items[0] is ONE and items[1] is pair and items[2:] == [1, 2, 3]


def test_a_pure_body_sees_one_list_as_one():
    def body(x, a, b):
        a.append(1)
        count = len(b)
        a.pop()
        return x * count

    items, f, g = [], tvjit.jit(body), tvjit.jit(lambda x, items: (x + 1, items))
    for _ in range(3):
        assert f(ONE, items, items).tolist() == [1] and g(ONE, items)[1] is items


def test_threads_share_a_container():
    weights, gain = dict(w=np.ones((2, 2))), [2]

    @tvjit.jit
    def f(weights):
        time.sleep(0)
        return weights["w"].permute(1, 0) * gain[0]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert {y[0, 0].item() for y in pool.map(f, [weights] * 400)} == {2}
    assert type(weights["w"]) is np.ndarray


def test_results_in_any_new_container_are_fresh():
    a = np.arange(3)
    result = tvjit.jit(lambda x: collections.OrderedDict(a=[x[::-1]]))(a)
    a[:] = 9
    assert result["a"][0].tolist() == [2, 1, 0]


def test_what_tvjit_cannot_take_arrives_as_it_is():
    names = np.array(["a", "b"])
    assert tvjit.jit(lambda x, names: (x, names))(ONE, names)[1] is names


def test_indices_may_come_from_the_host(device):
    assert tvjit.jit(lambda x, i: x[i])(tvjit.arange(3, device=device).copy(), np.array([2])).tolist() == [2]


def test_a_method_is_like_pythons_own():
    total = Total()
    assert total.add == total.add != Total().add and total.add.__name__ == "add"
    assert weakref.WeakMethod(total.add)()(ONE).tolist() == [1]


def test_an_argument_that_holds_itself():
    ring = [ONE]
    ring += [ring, ring]
    assert tvjit.jit(lambda ring: ring[0] + 1)(ring).tolist() == [2]


def test_an_input_gives_a_result_to_dump():
    assert "offset 2" in tvjit.dump(tvjit.jit(lambda x, n: x[n:])(tvjit.input(tvjit.f32, 6), 2))


def test_a_lazy_argument_stays_lazy():
    assert tvjit.jit(lambda x: x[:2] * 2)(tvjit.arange(10**12)).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        (lambda x, n: tvjit.clip(x.astype(tvjit.u8), -n, n), [10, 300]),
        (lambda x, n: x * 2**-n, [15, 0]),
        (lambda x, n: x / n**0.5, [3]),
        (lambda x, n: x * abs(n), [-3]),
        (lambda x, n: x * n**1, [3]),
        (lambda x, n: x**n, [2, 0.5, -1]),
        (lambda x, n: x * n if isinstance(n, int) else x + n, [3, 3.0]),
        (lambda x, n: x * (n * n * n % 7), [2**40]),
        (lambda x, n: x + n // 2**70, [2**71]),
        (lambda x, n: x.reshape(n, -1), [1, 2]),
        (lambda x, n: x[n:], [1, -1]),
        (lambda x, n: x if n else -x, [0, 1]),
        (lambda x, n: x if n == 1 else -x, [0, 1]),
        (lambda x, n: x * len(f"{n}"), [1, 100]),
        (lambda x, n: x * math.sqrt(n), [2, 3]),
        (lambda x, n: tvjit.full(2, n), [2, 2.5]),
        (lambda x, n: x.astype(tvjit.u64) > n, [-1, 5, 2**63]),
    ],
)
def test_numbers_are_pythons_own(body, numbers):
    a, f = np.array([5, 16], np.float32), tvjit.jit(body)
    for n in numbers * 3:
        assert_same(f(a, n), body(tvjit.asarray(a), n).numpy())


def test_a_number_that_does_not_fit_is_refused_where_the_output_is_the_input():
    a, f = np.ones(2, np.uint8), tvjit.jit(lambda x, n: x + n)
    with pytest.raises(OverflowError):
        f(a, 300, out=a)


def halve(x):
    return x * HALF


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        (lambda x: x.T[1:].reshape(-1), ()),
        (lambda x: tvjit.concat([halve(part) for part in x], axis=0).astype(np.float16), ()),
        (lambda x: sum(x * k for k in range(len(x))) * math.pi, ()),
        (lambda x, axis, mode: x.flip(axis).pad(1, mode), (0, "edge")),
        (lambda x, more: dict(y=x + more["b"][0], n=x.ndim), (dict(b=[ONE]),)),
        (lambda x, bias: x if bias is None else x + bias, (None,)),
    ],
)
def test_a_pure_body_is_skipped(body, arguments):
    f, a = tvjit.jit(body), np.ones((2, 3))
    f(a, *arguments), f(a, *arguments)
    with runs_of(body) as runs:
        f(a + 1, *arguments)
    assert not runs


def store(x, i):
    x[i] = i
    return x[0]


@pytest.mark.parametrize(
    "body",
    [
        lambda x, i: x[i] * 2,
        lambda x, i: x[1, i] * x[:2, :2].astype(tvjit.f64),
        lambda x, i: x[2, i : i + 5] + i,
        lambda x, i: x.narrow(1, 2 * i + 1, 6).T,
        lambda x, i: (x * 3)[1:, i : i + 4],
        lambda x, i: x[0][tvjit.arange(3) * (i % 3) + i],
        lambda x, i: tvjit.where(tvjit.arange(23) < i - 1, x, 2.0**-i),
        lambda x, i: x[0, :4] * tvjit.arange(i + 1, i + 5).astype(tvjit.f32),
        store,
    ],
)
def test_a_number_or_a_start_that_changes_compiles_nothing(device, body):
    a = np.arange(9 * 23, dtype=np.float32).reshape(9, 23)
    f, x = tvjit.jit(body), tvjit.asarray(a.copy(), device)
    starts = [0, *range(8), *range(8)]
    found = [f(x, 0)]
    with cost() as spent:
        found += [f(x, i) for i in starts[1:]]
    assert spent["kernels"] == 0
    y = tvjit.asarray(a.copy())
    assert [result.tolist() for result in found] == [body(y, i).tolist() for i in starts]


def test_a_start_from_state_or_in_a_slice_compiles_nothing(device):
    state, x = types.SimpleNamespace(at=0), tvjit.asarray(np.arange(40, dtype=np.int16), device)
    from_state, from_slice = (
        tvjit.jit(lambda x: x[state.at : state.at + 9] * 3),
        tvjit.jit(lambda x, s: x[s] - 3),
    )
    from_state(x), from_slice(x, slice(0, 7))
    with cost() as spent:
        found = [
            (from_state(x), from_slice(x, slice(state.at, state.at + 7))) for state.at in [*range(9)] * 2
        ]
    assert spent["kernels"] == 0 and [y[0].item() for y in found[-1]] == [24, 5]


def test_arrays_are_lent_and_what_escapes_is_evaluated():
    a, w, kept = np.ones(LARGE), np.ones(LARGE), []

    @tvjit.jit
    def f(x):
        kept.append(x * w + 1)
        return x - w

    with cost() as spent:
        result = f(a)
    assert spent["allocations"] == 2 and kept[0].is_evaluated
    a[:] = w[:] = 5
    assert (kept[0][0].item(), result[0].item()) == (2, 0)


@pytest.mark.parametrize("fails", [False, True])
def test_what_escapes_is_kept_whatever_goes_wrong(fails):
    a, kept = np.ones(LARGE), []

    @tvjit.jit
    def f(x):
        kept.extend([x[:, None] - x * 3, x[np.array([LARGE])]])
        return 1 / (not fails)

    with pytest.raises(ZeroDivisionError) if fails else contextlib.nullcontext():
        f(a)
    a[:] = 5
    assert kept[0][0, 0].item() == -2
    with pytest.raises(IndexError):
        kept[1].eval()


@pytest.mark.parametrize("size", [1, LARGE])
def test_a_body_may_write_through_an_export(size):
    @tvjit.jit
    def f(x):
        before, shared = x * 2, x.numpy()
        between = x * 3
        shared[:] = 0
        return before + between + x

    assert f(np.ones(size))[0].item() == 5


def test_a_body_may_update_a_small_array_that_it_has_read():
    state = np.zeros(8000)

    @tvjit.jit
    def f(x):
        y = x + state
        state[:] += 1
        return y

    assert [f(ONE)[0].item() for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("size", [8, LARGE])
def test_a_body_may_write_with_numpy_between_its_reads(size):
    class Model:
        state = np.zeros(size)

        @tvjit.jit
        def step(self, x):
            scratch, y = np.zeros(size), x * self.state
            for k in (3, 4):
                scratch[k] = 1
                y = y + x * scratch
                scratch[k] = 0
            self.state[5] += 1
            return y

    model, x = Model(), np.ones(size)
    assert [model.step(x)[2:6].tolist() for _ in range(2)] == [[0, 1, 1, 0], [0, 1, 1, 1]]


def test_overwriting_a_lent_array_under_a_value_is_noticed():
    state = np.zeros(LARGE)

    @tvjit.jit
    def f(x, evaluates, update):
        shared = tvjit.asarray(state)
        y = (x + shared).eval() if evaluates else x + shared
        update(state)
        return y + shared

    assert f(ONE, True, lambda a: np.add(a, 1, out=a))[0].item() == 2
    assert f(ONE, False, lambda a: tvjit.asarray(a).__iadd__(1))[0].item() == 4
    with pytest.raises(ValueError, match="overwritten by other code"):
        f(ONE, False, lambda a: np.add(a, 1, out=a))


@pytest.mark.parametrize("size", [3, LARGE])
def test_an_argument_that_the_body_updates_by_name_is_right_or_refused(size):
    state = np.zeros(size)

    @tvjit.jit
    def f(h):
        y = h + 1
        state[:] += 10
        return y

    with pytest.raises(ValueError, match="overwritten") if size == 3 else contextlib.nullcontext():
        assert f(state)[0].item() == 1


history = []


class Decoder:
    __slots__ = ("cache", "last", "position")

    def __init__(self, device):
        self.cache, self.position = tvjit.zeros((4, 3), device=device).copy(), 0

    @tvjit.jit
    def step(self, k, index):
        self.cache[self.position] = k
        self.position += 1
        self.last = k
        history.append(k)
        return self.cache.at[index].set(7).T


def test_prepare_changes_no_state_and_the_call_is_ready(device):
    decoder, out = Decoder(device), tvjit.empty((3, 4), device=device)
    k, index = (tvjit.asarray(np.array(numbers), device) for numbers in ([1.0, 2, 3], [3, 3]))
    history.clear()
    size = decoder.step.prepare(tvjit.input(tvjit.f64, 3, device), index, out=out)
    assert (decoder.position, hasattr(decoder, "last"), history) == (0, False, [])
    assert not decoder.cache.numpy().any()
    scratch = tvjit.empty(size, dtype=tvjit.u8, device=device)
    with cost() as spent:
        decoder.step(k, index, out=out, scratch=scratch)
    assert (spent["kernels"], spent["allocations"]) == (0, 0)
    assert out.T.tolist() == [[1, 2, 3], [0] * 3, [0] * 3, [7] * 3]


def test_prepare_leaves_no_placeholder():
    total, last = Total(), None

    @tvjit.jit
    def f(x, state):
        nonlocal last
        last = state["all"][0] = x * 2
        return total.add(x)

    state = dict(all=[ONE])
    f.prepare(ONE, state)
    assert last is None and state["all"][0] is ONE and not vars(total)
    assert f(ONE, state).tolist() == [1]


def test_prepare_takes_back_counts_and_leaves_good_tensors_in_caches():
    counts, position, inbox = collections.Counter(calls=5), np.zeros(1), []
    holder = types.SimpleNamespace(inbox=inbox, n=0)

    @functools.lru_cache
    def table(n):
        made = tvjit.asarray(np.zeros(n))
        made[0] = 5
        return made * 2

    @tvjit.jit
    def f(x):
        counts["calls"] += 1
        position[0] += 1
        holder.n += int(x[0]) + 1
        other_thread()
        return x + table(2)

    other_thread = lambda: thread.ident or (thread.start(), thread.join())  # noqa: E731
    thread = threading.Thread(target=inbox.append, args=["request"])
    f.prepare(tvjit.input(tvjit.f64, 2))
    assert (counts, position[0], holder.n, inbox) == (dict(calls=5), 0, 0, ["request"])
    assert f(np.ones(2)).tolist() == [11, 1]


# Generated functions. `n` and `m` are arguments, and all other names are state.

OF_STATE = ["G", "cell", "self.k", "self.items[-1]", "draw()", "len(log)"]


def numbers(leaves):
    return st.recursive(
        st.sampled_from(["n", "n", "m", "2", "-3", "0.5", *leaves]),
        lambda inner: (
            st.builds("({} {} {})".format, inner, st.sampled_from("+ - * / // % <".split()), inner)
            | st.builds("(2 ** -abs({} % 5))".format, inner)
            | st.builds("{}({})".format, st.sampled_from(["abs", "int", "float", "-"]), inner)
            | st.builds("({} if isinstance({}, int) else {})".format, inner, inner, inner)
        ),
        max_leaves=3,
    )


@st.composite
def bodies(draw):
    has_state = draw(st.booleans())
    number = numbers(OF_STATE if has_state else [])
    forms = [
        "y = y * {0}",
        "y = {0} - y",
        "y = tvjit.where(y > {0}, y, {1})",
        "y = tvjit.clip(y, -abs({0}), abs({1}))",
        "y = y + x[int({0}) % 6]",
        "y = y.flip() if {0} > {1} else y",
        "y = y + x[(k := int({0}) % 3) : k + 3].tile(2)",
        "x[int({0}) % 6] = int({1}) % 100",
        "x.reshape(2, 3)[int({0}) % 2][1:] += 1",
        "n += {0}",
    ]
    if has_state:
        forms += ["G = {0}", "cell += 1", "self.k = {0}", "self.items.append({0})", "log.append(y)"]
        forms += [
            "y = y + table",
            "table[int({0}) % 6] += 1",
            "self.total = self.total + y",
            "y = y + self.total",
        ]
    lines = [
        form.format(draw(number), draw(number)) for form in draw(st.lists(st.sampled_from(forms), max_size=5))
    ]
    return "\n".join(["y = x + 0", *lines, f"return y, {draw(st.sampled_from(['x', '0', 'n']))}"])


PROGRAM = """
G = 1
def make():
    cell = 2
    def f(x, n, m):
        global G
        nonlocal cell
{}
    return f
"""


def plain(value):
    if isinstance(value, (tuple, list)):
        return [plain(item) for item in value]
    return (str(value.dtype), repr(value.tolist())) if hasattr(value, "dtype") else repr(value)


def history_of(body, wrap, calls, dtype, device):
    """All that can be seen of some calls, between which the state changes from outside too."""
    state = types.SimpleNamespace(k=3, items=[1], total=0)
    scope = dict(tvjit=tvjit, self=state, log=[], draw=itertools.count().__next__, table=np.arange(6))
    if device != "cpu":
        scope["table"] = tvjit.asarray(scope["table"], device)
    exec(PROGRAM.format(textwrap.indent(body, " " * 8)), scope)
    f, a, seen = wrap(scope["make"]()), np.arange(6, dtype=dtype), []
    x = tvjit.asarray(a, device)
    for n, m, changes in calls:
        try:
            seen.append(plain(f(a if wrap is tvjit.jit and device == "cpu" else x, n, m)))
        except (ArithmeticError, TypeError, ValueError) as error:
            seen.append(type(error))
        if changes:
            scope["G"], state.k = n, m
            a += 1
    return seen, plain([x, scope["G"], scope["log"], scope["table"], state.k, state.items, state.total])


@settings(max_examples=settings().max_examples * 2)
@given(
    body=bodies(),
    calls=st.lists(
        st.tuples(*[st.sampled_from([0, 1, 1, 2, -1, 0.5, 300])] * 2, st.booleans()), min_size=4, max_size=8
    ),
    dtype=st.sampled_from([np.float32, np.int32]),
)
def test_generated_functions(device, body, calls, dtype):
    assert history_of(body, tvjit.jit, calls, dtype, device) == history_of(
        body, lambda f: f, calls, dtype, device
    )
