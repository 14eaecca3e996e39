"""The project's own runs on a real GPU are safe for whoever shares it. nvidia-smi is a script."""
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "tests/e2e"), str(ROOT / "tests/gpu")]

import harness  # noqa: E402
import sharing  # noqa: E402

DEVICE = "/dev/nvidia-stand-in"


class Sharing(harness.Case):
    def setUp(self):
        super().setUp()
        self.gpu = sharing.Gpu(self.folder)
        self.nvidia_smi("true")
        for patch in (mock.patch.dict(os.environ, PATH=f"{self.folder}:{os.environ['PATH']}"),
                      mock.patch.object(sharing, "PATIENCE", 1)):
            patch.start()
            self.addCleanup(patch.stop)

    def nvidia_smi(self, script):
        (self.folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "nvidia-smi").chmod(0o755)

    def shell(self, script, limit=60, risky=True):
        return self.gpu.run(["sh", "-c", script, sys.executable], limit, alone=risky,
                            killable=not risky, cwd=self.folder)[1]

    def assertNothingRuns(self, reason):
        for risky in True, False:
            with self.assertRaisesRegex(sharing.Stall, reason):
                self.shell("touch ran", risky=risky)
        self.assertFalse((self.folder / "ran").exists())

    def test_a_risky_program_runs_beside_no_other(self):
        def run(number):
            beside = 'test "$(ls | grep -c ^running)" = 1' if number % 2 else "true"
            return self.shell(f"touch running{number}; sleep 0.05; {beside}; status=$?; "
                              f"rm running{number}; exit $status", risky=number % 2)

        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(list(pool.map(run, range(8))), [0] * 8)

    def test_nor_beside_somebody_else_s(self):
        self.nvidia_smi("echo 4120")
        self.assertNothingRuns("in use by process 4120")

    def test_nothing_runs_once_the_gpu_has_vanished(self):
        self.nvidia_smi("echo No devices were found; exit 6")
        self.assertNothingRuns("No devices")

    def test_a_risky_program_is_not_killed_at_its_limit_and_nothing_runs_after_it(self):
        with self.assertRaises(sharing.Stall):
            self.shell("echo $$ >pid.new; mv pid.new pid; exec sleep 60", limit=0.1)
        while not (self.folder / "pid").exists():
            time.sleep(0.01)
        pid = int((self.folder / "pid").read_text())
        os.kill(pid, signal.SIGTERM)
        self.assertEqual(os.WTERMSIG(os.waitpid(pid, 0)[1]), signal.SIGTERM)
        self.assertNothingRuns("left running")

    def test_another_is_killed(self):
        self.assertIsNone(self.shell("exec sleep 60", limit=0.1, risky=False))
        self.assertEqual(self.shell("true"), 0)

    def test_every_way_to_turn_dumps_on_is_recognized(self):
        for command, variables in [(["faultline", "run", "--deep"], {}), (["--exact"], {}),
                                   ([], {"FAULTLINE_EXACT": "on"}),
                                   ([], {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1"})]:
            self.assertTrue(sharing.has_dumps_on(command, variables))
        self.assertFalse(sharing.has_dumps_on(["faultline", "run"], {"FAULTLINE_GUARD": "on"}))


class EarlyStarts(Sharing):
    """The same holds if programs start before their turn. A path stands in for the GPU's."""

    def setUp(self):
        super().setUp()
        with mock.patch.object(sharing, "USE_GPU", ["cat", DEVICE]), \
                mock.patch.object(sharing, "PATIENCE", 60):
            self.gpu.start_early(harness.BUILD)
        self.assertTrue(self.gpu.hold.exists())

    def shell(self, script, before="true", **options):
        return super().shell(f"{before}; cat {DEVICE} 2>/dev/null; {script}", **options)

    def test_a_program_starts_during_another_s_turn_and_stops_short_of_the_gpu(self):
        with ThreadPoolExecutor(1) as pool:
            with self.gpu.turn(alone=True):
                later = pool.submit(self.shell, "test -e over", before="touch started")
                while not (self.folder / "started").exists():
                    time.sleep(0.01)
                time.sleep(0.1)
                (self.folder / "over").touch()
            self.assertEqual(later.result(), 0)

    def test_none_does_if_the_driver_cannot_be_held(self):
        self.gpu.hold.unlink()
        with mock.patch.object(sharing, "USE_GPU", ["true"]):
            self.gpu.start_early(harness.BUILD)
        self.assertFalse(self.gpu.hold.exists())


harness.main()
