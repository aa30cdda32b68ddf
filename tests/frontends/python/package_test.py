"""The installed package, as a user meets it."""

import array
import ctypes
import json
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np

import restep

COMMAND = Path(sys.executable).parent / "restep"
# The two reads of `tile` become a two-address load, which A0 can get wrong.
SOURCE = """
kernel void gemm(global const float *a, global const float *b, global float *c) {
  local float tile[129];
  uint i = get_local_id(0), at = get_global_id(0);
  tile[i] = a[at];
  tile[128] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  c[at] += (tile[i] + tile[i + 1]) * b[at];
}
typedef struct { int x, y; } Pair;
kernel void numbers(global double *out, char a, ulong b, float c, double d, Pair p,
                    global int *none) {
  out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = p.x - p.y, out[5] = none == 0;
}
kernel void spin(global volatile int *flag) { flag[1] = 1; while (!flag[0]) {} }
"""


def command(*words):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True)


def setUpModule():
    global CODE, FOLDER
    FOLDER = tempfile.TemporaryDirectory()
    os.chdir(FOLDER.name)
    Path("gemm.cl").write_text(SOURCE)
    built = command("build", "gemm.cl", "--gpu", "gfx1250", "-o", "gemm.co")
    assert built.returncode == 0, built.stderr
    CODE = Path("gemm.co").read_bytes()


def tearDownModule():
    os.chdir("/")
    FOLDER.cleanup()


def tree(name):
    root = Path(name)
    (root / "sub").mkdir(parents=True)
    (root / "sub/gemm é.co").write_bytes(CODE)
    (root / "notes.txt").write_text("no GPU code")
    return root


class Files(unittest.TestCase):
    def test_paths_and_bytes_give_what_the_command_gives(self):
        self.assertEqual(command("rewrite", "gemm.co", "-o", "command.co").returncode, 0)
        expected = Path("command.co").read_bytes()
        for source in CODE, bytearray(CODE), memoryview(b"x" + CODE)[1:], "gemm.co":
            self.assertFalse(restep.check(source).safe)
            self.assertEqual(restep.rewrite(source).output, expected)
            restep.rewrite(source, Path("out.co"))
            self.assertEqual(Path("out.co").read_bytes(), expected)
            os.remove("out.co")
        self.assertTrue(restep.check(expected).safe)
        self.assertTrue(restep.verify("gemm.co", expected).ok)
        self.assertEqual(restep.verify("gemm.co", "gemm.co").status, 1)

    def test_a_tree_is_checked_and_rewritten(self):
        root = tree("aiter")
        report = restep.check(root, sites=True)
        printed = command("check", root, "--sites", "--json").stdout
        self.assertEqual(report.json, json.loads(printed))
        [file], site = report.files, report.items[0]
        self.assertEqual((file.verdict, file.sites_by_rule["ds-2addr"]), ("needs-rewrite", 1))
        self.assertEqual((site.path, site.function), ("aiter/sub/gemm é.co", "gemm"))
        self.assertEqual(restep.check(root, exclude="*.co").objects, 0)

        restep.rewrite(root, "copy")
        self.assertTrue(restep.check("copy", strict=True).safe)
        self.assertTrue(restep.verify(root, "copy").ok)
        restep.rewrite(root, in_place=True, keep_originals="originals")
        self.assertTrue(restep.check(root).safe)
        self.assertEqual(command("undo", "originals").returncode, 0)
        self.assertEqual((root / "sub/gemm é.co").read_bytes(), CODE)

    def test_each_failure_has_its_exception(self):
        with self.assertRaisesRegex(restep.BadInputError, "missing.co"):
            restep.check("missing.co")
        with self.assertRaisesRegex(restep.BadInputError, "no rule"):
            restep.check(CODE, enable=["nothing"])
        with self.assertRaisesRegex(restep.BadInputError, "null character"):
            restep.check("gemm.co\0x")
        Path("empty").mkdir()
        with self.assertRaises(restep.RefusedError):
            restep.check("empty", strict=True)

        root = tree("broken")
        (root / "cut.co").write_bytes(CODE[:999])
        with self.assertRaisesRegex(restep.BadInputError, "cut.co") as caught:
            restep.check(root)
        report = pickle.loads(pickle.dumps(caught.exception)).report
        self.assertEqual([file.verdict for file in report.files], ["bad-input", "needs-rewrite"])


class Kernels(unittest.TestCase):
    def test_arrays_change_in_place_once_the_code_is_right(self):
        a, b, c = (np.arange(512, dtype=np.float32) % size for size in (7, 5, 3))
        tiles = a.reshape(4, 128)
        expected = c + (tiles + np.pad(tiles[:, 1:], [(0, 0), (0, 1)])).ravel() * b
        before = c.copy()
        with self.assertRaisesRegex(restep.KernelFault, "ds-2addr"):
            restep.run("gemm.co", "gemm", a, b, c, grid=4, block=128, stepping="a0")
        np.testing.assert_array_equal(c, before)

        restep.rewrite("gemm.co", "gemm.a0.co")
        run = restep.run("gemm.a0.co", "gemm", a, b, c, grid=4, block=128, stepping="a0")
        np.testing.assert_array_equal(c, expected)
        self.assertGreater(run.steps, 16)

    def test_one_array_may_be_passed_twice(self):
        ones, both = np.ones(128, np.float32), np.full(128, 3, np.float32)
        restep.run(CODE, "gemm", ones, both, both, block=128)
        self.assertEqual(both[0], 9)

    def test_numbers_take_the_size_of_their_parameters(self):
        class Pair(ctypes.Structure):
            _fields_ = [("x", ctypes.c_int), ("y", ctypes.c_int)]

        for values in [(-3, 2**63, 1.5, 0.1), (np.int8(-3), np.uint64(2**63), np.float32(1.5), 0.1),
                       (-3, 2**63, 2, np.float64(0.1))]:
            out = array.array("d", [0] * 6)
            restep.run(CODE, "numbers", out, *values, Pair(9, 2), None, block=1)
            self.assertEqual(list(out), [*map(float, values), 7, 1])

    def test_bad_arguments_are_named(self):
        floats, out, pair = np.ones(256, np.float32), np.zeros(6), ctypes.c_int64()
        for kernel, arguments, message in [
            ("gemm", (floats, floats), "argument"),
            ("gemm", (floats, floats, floats[::2]), "argument 3 is not contiguous"),
            ("gemm", (floats, floats, floats[1:]), "overlap"),
            ("gemm", (floats, floats, bytes(512)), "argument 3, which is read-only"),
            ("gemm", (floats, floats, [1.0]), "argument 3 is a list"),
            ("gemm", (floats, floats, 1.0), "argument 3 is a float"),
            ("numbers", (out, 256, 0, 0.0, 0.0, pair, None), "argument 2 does not fit"),
            ("numbers", (out, 0, 0.5, 0.0, 0.0, pair, None), "argument 3 is a float"),
            ("nothing", (), "no kernel named"),
        ]:
            with self.assertRaisesRegex(restep.BadInputError, message):
                restep.run(CODE, kernel, *arguments, block=128)

    def test_other_threads_run_meanwhile(self):
        """With a switch interval this long, only a released GIL lets the other thread in."""
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        go, ran = threading.Event(), []
        thread = threading.Thread(target=lambda: go.wait() and ran.append(True))
        thread.start()
        go.set()
        with self.assertRaises(restep.RefusedError):
            restep.run(CODE, "spin", array.array("i", [0, 0]), max_steps=2_000_000)
        self.assertTrue(ran)
        thread.join()


class Installation(unittest.TestCase):
    def test_the_command_finds_the_hook(self):
        hook = Path(command("exec", "--", "printenv", "HSA_TOOLS_LIB").stdout.strip())
        self.assertEqual(hook.read_bytes(), restep.hook_path().read_bytes())
        self.assertIn(restep.__version__, command("--version").stdout)

    def test_numpy_is_optional(self):
        script = "import restep, sys; restep.check('gemm.co'); sys.exit('numpy' in sys.modules)"
        subprocess.run([sys.executable, "-c", script], check=True)

    def test_a_user_of_the_package_passes_strict_mypy(self):
        Path("user.py").write_text("import restep\nfixed: bytes = restep.rewrite(b'').output\n")
        subprocess.run([sys.executable, "-m", "mypy", "--strict", "user.py"], check=True,
                       stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    unittest.main()
