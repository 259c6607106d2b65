"""Holds tvjit-run's handling of files against NumPy's. The tools are on the PATH."""

import os
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np

TYPES = dict(
    bool="?", i8="i1", u16="u2", i32="i4", u64="u8", f16="f2", f32="f4", f64="f8", c64="c8", c128="c16"
)
PAIR = "x = input(i64, [3]); output(x.flip(), x[x])"


class Files(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)

    def run_tool(self, text, words, error=None, **options):
        command = ["tvjit-run", "--device", "cpu", "-e", text, *words.split()]
        ran = subprocess.run(command, capture_output=True, **options)
        self.assertEqual(ran.returncode, 1 if error else 0, ran.stderr)
        self.assertIn(error or "", ran.stderr.decode())
        return ran.stdout

    def check_copy(self, name, array, version=None):
        with open("in.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
        self.run_tool(f"output(input({name}, {list(array.shape)}))", "in.npy -o out.npy")
        found = np.load("out.npy")
        self.assertEqual((found.shape, found.itemsize), (array.shape, array.itemsize))
        self.assertEqual(found.tobytes(), array.astype(array.dtype.newbyteorder("=")).tobytes())
        return found

    def test_ctrl_c_leaves_no_half_written_file(self):
        command = ["tvjit-run", "--device", "cpu", "-e", "output(arange(100000000))", "-o", "out.npy"]
        with subprocess.Popen(
            command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as tool:
            while not os.listdir() and tool.poll() is None:
                pass
            tool.send_signal(signal.SIGINT)
        self.assertEqual((tool.returncode, os.listdir()), (-signal.SIGINT, []))

    def test_every_type_in_both_byte_orders(self):
        for name, code in TYPES.items():
            values = np.arange(6) * (1 + 2j if name[0] == "c" else 1)
            for order in "<>":
                self.assertEqual(self.check_copy(name, values.astype(order + code)).dtype, np.dtype(code))

    def test_types_that_numpy_lacks(self):
        for name, kind in dict(
            bf16=ml_dtypes.bfloat16, f8e4m3=ml_dtypes.float8_e4m3fn, f8e5m2=ml_dtypes.float8_e5m2
        ).items():
            array = np.arange(6).astype(kind)
            self.check_copy(name, array.view(f"V{array.itemsize}"))
            self.assertEqual(self.check_copy(name, array).dtype.kind, "V")

    def test_versions_orders_and_odd_shapes(self):
        array = np.arange(24, dtype="f4").reshape(2, 3, 4)
        for version in (1, 2, 3):
            self.check_copy("f32", array, (version, 0))
        for odd in (
            np.asfortranarray(array.astype(">f4")),
            np.array(3, "f4"),
            array[:, :0],
            np.ones([1] * 64, "f4"),
        ):
            self.check_copy("f32", odd)

    def test_wrong_inputs_are_refused(self):
        np.save("short.npy", np.arange(2))
        np.save("floats.npy", np.ones(3))
        np.save("objects.npy", np.array([None] * 3))
        for words, error in {
            "short.npy": "short.npy holds i64 [2], but the input `x` is declared as i64 [3]",
            "floats.npy": "holds f64 [3]",
            "objects.npy": "objects.npy: it holds Python objects",
            "none.npy": "none.npy: No such file",
            ".": "folder",
            "short.npy short.npy": "1 input: x, but is given 2 files",
            "-o a.npy": "2 outputs",
        }.items():
            self.run_tool(PAIR, words, error)

    def test_a_failed_run_leaves_all_files_as_they_were(self):
        np.save("good.npy", np.arange(3))
        np.save("bad.npy", np.array([0, 7, 1]))
        Path("old.npy").write_text("old")
        self.run_tool(PAIR, "bad.npy -o old.npy -o new.npy", "7")
        self.run_tool(PAIR, "good.npy -o old.npy -o missing/new.npy", "missing/new.npy: No such file")
        self.run_tool(PAIR, "good.npy -o old.npy -o .", "Is a directory")
        self.run_tool(PAIR, "good.npy -o old.npy -o ./old.npy", "two outputs")
        self.run_tool(
            "output(arange(3), arange(2**20))",
            "-o old.npy -o new.npy",
            "new.npy: File too large",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
        )
        self.assertEqual(Path("old.npy").read_text(), "old")
        self.assertEqual(sorted(os.listdir()), ["bad.npy", "good.npy", "old.npy"])

    def test_an_output_may_replace_an_input_through_a_link(self):
        np.save("x.npy", np.arange(3))
        os.chmod("x.npy", 0o600)
        os.symlink("x.npy", "link.npy")
        self.run_tool(PAIR, "x.npy -o link.npy -o y.npy")
        self.assertEqual(np.load("x.npy").tolist(), [2, 1, 0])
        self.assertEqual(os.stat("x.npy").st_mode & 0o777, 0o600)

    def test_pipes(self):
        np.save("x.npy", np.arange(3))
        whole, text, words = (
            Path("x.npy").read_bytes(),
            "output(input(i64, [3]))",
            "/dev/stdin -o /dev/stdout",
        )
        self.assertEqual(self.run_tool(text, words, input=whole), whole)
        self.run_tool(text, words, "truncated", input=whole[:-1])

    def test_made_up_data_covers_its_range(self):
        text = (
            "output(input(i8, [999], values=[-2, 3]), input(f16, [9999], values=[0, 2]), input(f32, [9999]))"
        )
        self.run_tool(text, "-o a.npy -o b.npy -o c.npy")
        self.assertEqual(set(np.load("a.npy")), {-2, -1, 0, 1, 2})
        self.assertEqual(set(np.load("b.npy")), {0, 1})
        self.assertTrue(0.5 < np.load("c.npy").std() < 2)


if __name__ == "__main__":
    unittest.main()
