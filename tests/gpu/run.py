"""Runs the tests for an NVIDIA GPU, in parallel. FL_BUILD names the build tree.

To test on a machine that cannot build, copy this folder and what --copy gives there, and set
FL_BUILD to the latter. Programs that assert or dump take turns on an idle GPU, and the first stall
ends the run. Exits with 77 if there is no GPU, or if every test was skipped.
"""
import argparse
import contextlib
import functools
import io
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import unittest
from collections import Counter
from pathlib import Path

import harness
import sharing

FIND_GPU = """
import ctypes, sys
try:
    result = ctypes.CDLL("libcuda.so.1").cuInit(0)
except OSError as error:
    sys.exit(str(error))
sys.exit(f"cuInit returned {result}" if result else 0)
"""


def flatten(suite):
    if isinstance(suite, unittest.TestCase):
        return [suite]
    return [test for part in suite for test in flatten(part)]


def find_tests():
    return flatten(unittest.TestLoader().discover(str(harness.SOURCE)))


def is_slow(test):
    return hasattr(test, "has_mark") and test.has_mark("slow")


def run_one(reports, index):
    """Returns the outcome, and the text to print."""
    test, result, began = find_tests()[index], unittest.TestResult(), time.monotonic()
    if sharing.Gpu(harness.Case.binaries).stall.exists():
        return "not run", f"not run {test.id()}"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        test.run(result)
    title = f"{test.id()} ({time.monotonic() - began:.1f} s)"
    if reports and hasattr(test, "runs"):
        test.save_reports(reports)
    problems = [trace for _, trace in result.errors + result.failures]
    if problems:
        runs = [run.transcript() for run in getattr(test, "runs", [])]
        details = [*map(harness.shorten, problems), printed.getvalue(), *runs]
        return "failed", f"FAIL {title}\n{''.join(details)}"
    if result.skipped:
        return "skipped", f"skip {title}: {result.skipped[0][1]}"
    return "passed", f"ok   {title}"


def run_all(chosen, reports):
    outcomes, failed = Counter(), []
    jobs = min(len(os.sched_getaffinity(0)), 16)
    tests, stall = find_tests(), sharing.Gpu(harness.Case.binaries).stall
    # Those that never need the GPU to themselves go first, so that they run side by side.
    chosen = sorted(chosen, key=lambda index: (getattr(tests[index], "faults", True),
                                               not is_slow(tests[index])))
    with multiprocessing.get_context("fork").Pool(jobs) as pool:
        for outcome, text in pool.imap_unordered(functools.partial(run_one, reports), chosen):
            outcomes[outcome] += 1
            failed += text.splitlines()[:1] if outcome == "failed" else []
            print(text, flush=True)
    print(*failed, ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()), sep="\n")
    if stall.exists():
        print(f"stopped: {stall.read_text()}")
    return 1 if failed else 0 if outcomes["passed"] else 77


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the tests whose names hold one of these")
    parser.add_argument("--skip", action="append", default=[], metavar="NAME",
                        help="leave out the tests whose names hold this; may be repeated")
    parser.add_argument("--simulated", action="store_true", help="use the simulated driver")
    parser.add_argument("--copy", type=Path, metavar="DIR", help="only copy the binaries there")
    parser.add_argument("--reports", type=Path, metavar="DIR", help="save each run's reports there")
    options = parser.parse_args(arguments)

    build = Path(os.environ.get("FL_BUILD", "."))
    if not (build / "tests/gpu/driver-behaviour").exists():
        parser.error(f"{build} lacks the test programs: set FL_BUILD, and run `make gpu-programs`")
    if options.copy:
        harness.copy_binaries(build, options.copy)
        return 0

    names = [test.id() for test in find_tests()]
    for wanted in options.names + options.skip:
        if not any(wanted in name for name in names):
            parser.error(f"no test has {wanted!r} in its name")
    chosen = [index for index, name in enumerate(names)
              if any(wanted in name for wanted in options.names or [""])
              and not any(unwanted in name for unwanted in options.skip)]

    if not options.simulated:
        search = subprocess.run([sys.executable, "-c", FIND_GPU], capture_output=True, text=True)
        if search.returncode:
            print(f"skipped: these tests need an NVIDIA GPU ({search.stderr.strip()})")
            return 77

    if options.reports:
        options.reports.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # some programs abort

    # From a copy, since the build tree may be closed to an ordinary user.
    with tempfile.TemporaryDirectory(prefix="faultline-gpu-") as binaries:
        harness.copy_binaries(build, Path(binaries))
        harness.Case.binaries = Path(binaries)
        harness.Case.simulated = options.simulated
        if not options.simulated:
            sharing.Gpu(Path(binaries)).start_early(Path(binaries))
        if os.geteuid() == 0 and harness.can_become_nobody():
            harness.Case.user = harness.become_nobody
        elif os.geteuid() == 0:
            print("note: root cannot become nobody here, so the programs run as root")
        return run_all(chosen, options.reports)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
