"""Exit, Ctrl-C and small stacks. Each test has a process of its own, with no kernels from disk."""

import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest

from support import run_python

START = "import threading, time, numpy as np, tvjit\nA = tvjit.asarray\n"


@pytest.mark.parametrize(
    "work",
    [
        "(A(a) + 1).eval()",
        "big.T.copy()",
        "tvjit.from_dlpack(x.numpy().view(Plain)).tolist(), A([1, 2]), A(Producer())",
        "slow(a)",
        "slow(a, Slow()), x[Slow()], x.reshape(Slow(), -1)",
        "tvjit.concat(x for _ in range(500))",
        "x = x.pad((1, 0)).flip(); x.pad(1, 'edge').astype(types[len(x) % 5]).tile(len(x) % 7 + 2).eval()",
        "tvjit.dump(big.T + 1, 'asm'), tvjit.IndexMap.of(big.T.reshape(-1)).inverse()",
    ],
)
def test_exit_while_daemon_threads_work(work):
    code = f"""
        a, big, types = np.ones(9), tvjit.zeros((300, 300)), ["f4", "i2", "u1", "f2", "i4"]
        class Plain(np.ndarray): pass
        class Producer: __dlpack__, __dlpack_device__ = a.__dlpack__, a.__dlpack_device__
        class Slow:
            def __index__(self): return time.sleep(1e-4) or 1
            def __getattr__(self, name): time.sleep(1e-4); raise AttributeError(name)
        slow = tvjit.jit(lambda x, _=0: x + sum(range(999)) + len(time.__name__) + bool(time.sleep(1e-4)))
        def work():
            x = A(a)
            while True:
                {work}
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
    """
    for _ in range(3):
        assert run_python(START + textwrap.dedent(code), TVJIT_CACHE_MB="0", quiet=True) == ""


@pytest.mark.parametrize("read", ["t.tolist()", "(t * 1).numpy().tolist()", "[float(t[0])]"])
def test_read_in_a_destructor_at_exit(read):
    code = f"class Log:\n def __del__(self): t = self.t; print({read})\nlog = Log(); log.t = A(np.ones(1))"
    assert run_python(START + code) == "[1.0]\n"


MANY_KERNELS = """
import random
choose, x, y = random.Random(0).choice, *[A(np.ones((32, 32), "f4"))] * 2
for k in range(12000):
    x = choose([lambda: x + y, lambda: x * 0.5, lambda: x.T, lambda: x[::-1], lambda: tvjit.maximum(x, y)])()
"""
LONG_KERNEL = """
x = tvjit.arange(2**29).astype(tvjit.f64)
for k in range(20):
    x = tvjit.sin(x) ** 1.5
x = x.astype(tvjit.f16)
"""


@pytest.mark.parametrize("graph", [MANY_KERNELS, LONG_KERNEL], ids=["many kernels", "long kernel"])
def test_ctrl_c_stops_the_work_and_leaves_tvjit_usable(graph, tmp_path):
    code = f"""{START}{graph}
try:
    print(flush=True)
    x.eval()
except KeyboardInterrupt:
    print(x.is_evaluated, (tvjit.arange(3) * 2).tolist())
"""
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "TVJIT_CACHE_DIR": str(tmp_path / "cache")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdout.readline()
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert child.communicate()[0] == "False [0, 2, 4]\n"
    assert not list(tmp_path.glob("cache/*.*"))


def test_small_stack_is_enough(device):
    least = 32768 if sys.version_info < (3, 14) else 53248  # What Python allows.
    side = 3001 if device == "cpu" else 100
    code = f"""
        def work():
            x = A(np.ones(({side}, {side}), "f4"), "{device}")
            assert x.T.pad(1)[1:].numpy()[0, 1] == 1 and (x.T + 1).numpy()[0, 0] == 2
            y = x[:12, :10]
            for k in range(5):
                y = y.T.roll(k).reshape(12, 10).pad(1, "reflect")[1:-1, 2:]
            assert y.tolist()[0][0] == 1 and tvjit.dump(y, "llvm") and tvjit.IndexMap.of(y).source("c")
            f = tvjit.jit(lambda x, n: [[[x[n] * 2]]])
            assert f(x, 1)[0][0][0][0].item() == 2
            assert tvjit.parse("output(" + "(" * 50 + "arange(2)" + ")" * 50 + ")")()[0].tolist() == [0, 1]
            print("done")
        threading.stack_size({least})
        threading.Thread(target=work).start()
    """
    assert run_python(START + textwrap.dedent(code), TVJIT_CACHE_MB="0") == "done\n"
