"""faultline run --sanitizer, with a stand-in for the tool. tests/gpu has the real one."""
import json
import os
import shutil
import unittest

import harness
import marks
from test_explain_sanitizer import FILL, RACE, SCALE, lines, uninitialized

BUG = uninitialized(0xba5e)


class Sanitizer(marks.Case):
    program = "sanitized.py"

    def sanitize(self, log, *flags, tool="initcheck", program=None, **variables):
        return self.faultline("run", f"--sanitizer={tool}", *flags,
                              *program or self.command("tensors", FILL, SCALE, FILL), LOG=log,
                              PATH=f"{marks.PROGRAMS}:{os.environ['PATH']}", **variables)

    def assertOneReport(self, run):
        self.assertEqual(run.stderr.count("GPU fault"), 1, run)
        for comment in "BUG", "empty":
            self.assertRegex(run.stderr, self.place(comment))

    def test_a_bug_gets_one_report_with_its_launch_and_its_tensor(self):
        run = self.sanitize(BUG * 20)
        self.assertOneReport(run)
        self.assertEqual((run.status, run.stdout), (1, ""))

    def test_it_fails_a_gate_and_can_be_json(self):
        run = self.sanitize(RACE, "--error-exitcode=9", "--log-format=json", tool="racecheck")
        self.assertStatus(run, 9)
        self.assertEqual(json.loads(run.stderr.splitlines()[0])["kind"], "race")

    def test_other_runs_in_the_folder_do_not_count(self):
        for _ in range(2):
            run = self.sanitize(BUG, "--dir", self.folder / "shared")
        self.assertOneReport(run)
        self.assertNotIn(min(self.folder.glob("shared/*"), key=os.path.getmtime).name, run.stderr)

    def test_a_flood_stops_the_run_and_all_its_processes(self):
        run = self.sanitize(BUG, THEN='setsid sleep 100 & echo $! >pid; one=$(cat "$log"); '
                            'yes "$one" | head -n 20002 >>"$log"; wait')
        self.assertStatus(run, 1)
        self.assertOneReport(run)
        self.assertIn("stopped the program early", run.stderr)
        self.assertRaises(ProcessLookupError, os.kill, int(run.read("pid")), 0)

    def test_so_does_time_after_one_bug(self):
        self.assertStatus(self.sanitize(BUG, "--error-exitcode=9", THEN="sleep 100"), 9)

    def test_a_clean_run_leaves_nothing(self):
        (self.folder / "100%p").mkdir()
        run = self.sanitize("", "--error-exitcode=9", TMPDIR=self.folder / "100%p")
        self.assertEqual((run.status, list(self.folder.glob("100*/*"))), (0, []))
        self.assertStatus(self.sanitize("", program=["sh", "-c", "exit 3"]), 3)

    def test_a_tool_that_could_not_check_does_not_pass(self):
        run = self.sanitize(lines("Error: Device not supported. Please refer to the manual"))
        self.assertStatus(run, 2)
        self.assertIn("Device not supported", run.stderr)

    def test_caches_are_off_unless_the_user_says_otherwise(self):
        for given, seen in (None, "1"), ("0", "0"):
            run = self.sanitize("", program=["printenv", "PYTORCH_NO_CUDA_MEMORY_CACHING"],
                                PYTORCH_NO_CUDA_MEMORY_CACHING=given)
            self.assertEqual(run.read("said"), f"{seen}\n")

    def test_bad_usage_names_the_cause(self):
        for run, cause in [(self.sanitize("", tool="init"), "it takes memcheck|initcheck"),
                           (self.sanitize("", "--deep"), "choose one")]:
            self.assertStatus(run, 2)
            self.assertIn(cause, run.stderr)

    @unittest.skipIf(shutil.which("/usr/local/cuda/bin/compute-sanitizer"), "the tool is installed")
    def test_a_missing_tool_is_an_error(self):
        run = self.faultline("run", "--sanitizer=memcheck", "/bin/true", PATH="/nowhere")
        self.assertStatus(run, 2)
        self.assertIn("needs compute-sanitizer, which is not on PATH", run.stderr)


if __name__ == "__main__":
    harness.main()
