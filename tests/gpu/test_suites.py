"""In test suites: the pytest plugin, NVTX ranges, leaks and compute-sanitizer."""
import os
import shutil
import sys
from xml.etree import ElementTree

from blame import BlameCase, line, outline
from harness import SOURCE, alone, slow

FAULT = "GPU page fault"


class SuiteCase(BlameCase):
    def assertNames(self, text, file, mark):
        self.assertRegex(text, r"{}:{}\b".format(*line(file, mark)), f"no {mark!r} line in\n{text}")

    def under(self, *words):
        return self.bare([str(self.binaries / "faultline"), "run", *words], OMP_NUM_THREADS=1)


class Pytest(SuiteCase):
    def pytest(self, guilty, *flags):
        """The text of each failure by its test's name, and the number of tests that passed."""
        for package in "triton", "pytest", "xdist":
            self.require(package)
        suite = SOURCE / "programs/suite.py"
        run = self.bare(
            [sys.executable, "-B", "-m", "pytest", "-p", "pytest_faultline", "-p", "xdist.plugin",
             "-p", "no:cacheprovider", "--junitxml=junit.xml", "--rootdir", str(suite.parent),
             *flags, str(suite), "-k", f"innocent or {guilty}"],
            PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, PYTHONDONTWRITEBYTECODE=1, OMP_NUM_THREADS=1,
            PYTHONPATH=SOURCE.parents[1] / "packaging",
            PATH=f"{self.binaries}:{os.environ['PATH']}")
        print(run.stdout[-8000:], run.read("stderr")[-4000:])
        cases = list(ElementTree.parse(run.folder / "junit.xml").iter("testcase"))
        failures = {case.get("name"): part.text for case in cases for part in case}
        self.assertEqual(run.status, 1)
        return failures, sum(not len(case) for case in cases)

    def assertFailed(self, failures, mark, report):
        text = failures.pop(f"test_guilty_{mark.replace(' ', '_')}")
        self.assertIn(report, text)
        self.assertNames(text.split("The test's own failure")[0], "suite.py", mark)
        return text

    def test_a_kernel_that_was_never_waited_for_fails_its_test(self):
        failures, passed = self.pytest("never_waits", "--faultline")
        text = self.assertFailed(failures, "never waits", FAULT)
        self.assertIn('during "suite.py::test_guilty_never_waits"', text)
        self.assertEqual((failures, passed), ({}, 1))

    @slow
    def test_deep_fails_a_finding_and_stops_at_a_fault(self):
        failures, passed = self.pytest("off_by_one or no_mask", "--faultline=deep")
        self.assertFailed(failures, "off by one", "guard-overrun")
        self.assertFailed(failures, "no mask", FAULT)
        self.assertEqual((failures, passed), ({}, 1))

    @slow
    def test_with_xdist_the_rest_run_in_a_fresh_worker(self):
        failures, passed = self.pytest("no_mask", "--faultline=deep", "-n1")  # so dumps take turns
        self.assertFailed(failures, "no mask", FAULT)
        self.assertEqual((failures, passed), ({}, 4))


class Marks(SuiteCase):
    def assertDuring(self, part):
        run = self.play(self.script("triton", "named_steps.py", part))
        fault = self.only(run.events("fault"), "report")
        self.assertEqual(fault["marks"], ["step 4", part], outline(fault))

    def test_pytorchs_ranges(self):
        self.assertDuring("forward")

    def test_the_backward_thread_has_its_callers(self):
        self.assertDuring("backward")


class Nsight(SuiteCase):
    @alone
    def test_nsight_compute_still_gets_its_kernel_and_range(self):
        if not shutil.which("ncu"):
            self.skipTest("ncu is not on PATH")
        run = self.under("--", "ncu", "--clock-control", "none", "--metrics",
                         "gpu__time_duration.sum", "--nvtx", "--nvtx-include", "wanted/",
                         *self.compiled("programs/ranges.cu", "-arch=native", "-ldl"))
        self.assertSucceeded(run)
        self.assertIn("inside(", run.stdout)
        self.assertNotIn("outside(", run.stdout)


class Leaks(SuiteCase):
    def test_what_pytorch_and_its_libraries_keep_is_no_leak(self):
        self.require("torch")
        self.assertSucceeded(self.under(
            "--leaks", "--error-exitcode=9", sys.executable, "-c",
            "import torch; x = torch.ones(64, 64).pin_memory().cuda(); print((x @ x).sum())"))


class Sanitizer(SuiteCase):
    def initcheck(self, maker):
        if not shutil.which("compute-sanitizer"):
            self.skipTest("compute-sanitizer is not on PATH")
        run = self.under("--sanitizer=initcheck", "--error-exitcode=9", "--dir=records",
                         *self.script("torch", "uninitialized.py", maker))
        said = run.read("stderr")
        print(said[-6000:])
        if "own output is in " in said:
            with open(said.split("own output is in ")[1].splitlines()[0], errors="replace") as log:
                print(log.read(12000))
        return run.status, said

    @alone  # it is killed inside a kernel
    def test_an_uninitialized_tensor_gets_one_report_with_its_lines(self):
        status, said = self.initcheck("empty")
        self.assertEqual((status, said.count("GPU fault")), (9, 1))
        for mark in "allocates", "BUG":
            self.assertNames(said, "uninitialized.py", mark)

    def test_the_mended_program_passes(self):
        self.assertEqual(self.initcheck("zeros")[0], 0)
