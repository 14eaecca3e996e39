"""Runs programs with and without the layer, on the real or the simulated driver."""
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import sharing
from marked_lines import lines_marked

SOURCE = Path(__file__).resolve().parent
NOBODY = 65534
TIME_LIMIT = 150
SIMULATOR = "tests/sim/cuda/.libs"
LAYER = ".libs/libfaultline.so"
BINARIES = ["faultline", LAYER, f"{SIMULATOR}/libcuda.so.1", f"{SIMULATOR}/libsim-nvidia.so",
            "tests/gpu/driver-behaviour", "tests/gpu/double-map", "tests/gpu/fault",
            "tests/gpu/guarded", sharing.HOLD]


def copy_binaries(build, target):
    """Keeps the build tree's layout, by which the layer finds the command."""
    for name in BINARIES:
        if (build / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(build / name, target / name)
    for path in [target, *target.rglob("*")]:
        path.chmod(0o755)


def become_nobody():
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)


def can_become_nobody():
    """Root cannot always do so, in a user namespace for one."""
    try:
        subprocess.run(["true"], preexec_fn=become_nobody, check=True)
    except subprocess.SubprocessError:
        return False
    return True


def slow(test):
    """It starts first, so that the others run beside it."""
    test.slow = True
    return test


def alone(test):
    """Its programs need the whole GPU."""
    test.alone = True
    return test


def asserts(test):
    """Its programs fail an assertion on the GPU. Those that dump are recognized without a mark."""
    test.asserts = True
    return test


def shorten(text, lines=30, columns=2500):
    kept = [line[:columns] for line in text.splitlines()]
    if len(kept) > lines:
        kept[lines // 3:-2 * lines // 3] = [f"... {len(kept) - lines} lines left out ..."]
    return "".join(f"    {line}\n" for line in kept)


class Run:
    """One finished program, with the layer's log and records in a folder of its own."""

    def __init__(self, command, variables, folder, user, start):
        self.command, self.variables, self.folder = command, variables, folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("FAULTLINE_")}
        # Files, not pipes: a child that outlives the program must not keep the test waiting.
        with open(folder / "stdout", "w") as out, open(folder / "stderr", "w") as err:
            self.pid, self.status = start(command, env={**inherited, **variables}, cwd=folder,
                                          stdout=out, stderr=err, preexec_fn=user)
        self.stdout = self.read("stdout")

    def read(self, pattern):
        paths = sorted(self.folder.glob(pattern))
        return "".join(path.read_text(errors="replace") for path in paths)

    @property
    def said(self):
        """The output, by the first word of each line."""
        return dict(line.split(" ", 1) for line in self.stdout.splitlines() if " " in line)

    @property
    def log(self):
        return [json.loads(line) for line in self.read("log.*").splitlines()]

    def events(self, event):
        return [entry for entry in self.log if entry["event"] == event]

    @property
    def findings(self):
        return [entry["finding"] for entry in self.events("finding")]

    def transcript(self):
        words = [f"{name}={value}" for name, value in self.variables.items()] + self.command
        log = self.read("log.*").splitlines(keepends=True)
        calls = [line for line in log if '"call"' in line and '"finding"' not in line]
        others = [line for line in log if '"call"' not in line or '"finding"' in line]
        parts = {"stdout": self.stdout, "stderr": self.read("stderr"), "log": "".join(others),
                 f"last of {len(calls)} traced calls": "".join(calls[-5:])}
        return (f"  $ {shlex.join(words)}\n  status: {self.status}\n" +
                "".join(f"  {name}:\n{shorten(text)}" for name, text in parts.items() if text))


class Case(unittest.TestCase):
    # run.py sets these three.
    binaries = None
    simulated = False
    user = None

    faults = True  # its programs may, and so may dump

    def setUp(self):
        self.runs = []
        self.folder = Path(tempfile.mkdtemp(dir=self.binaries))
        self.folder.chmod(0o755)

    def program(self, name, *arguments):
        return [str(self.binaries / "tests/gpu" / name), *map(str, arguments)]

    def require(self, package):
        if self.simulated:
            self.skipTest(f"{package} needs a real GPU")
        if not importlib.util.find_spec(package):
            self.skipTest(f"{package} is not installed")

    def workload(self, package, name):
        self.require(package)
        return [sys.executable, "-B", str(SOURCE / "workloads.py"), name]

    def script(self, package, file, *arguments):
        self.require(package)
        return [sys.executable, "-B", str(SOURCE / "programs" / file), *map(str, arguments)]

    def compiled(self, file, *flags):
        nvcc = shutil.which(os.environ.get("NVCC") or "nvcc")
        if self.simulated or not nvcc:
            self.skipTest("the CUDA runtime needs a real GPU and nvcc")
        program = str(self.folder / Path(file).stem)
        self.assertSucceeded(self.without_gpu([nvcc, *flags, "-o", program, str(SOURCE / file)]))
        return [program]

    def static_cudart(self):
        return self.compiled("static-cudart.cu", "-arch=native")

    def bare(self, command, **variables):
        return self.start(command, variables, layered=False)

    def layered(self, command, **variables):
        return self.start(command, variables, layered=True)

    def without_gpu(self, command):
        return self.start(command, {}, layered=False, uses_gpu=False)

    def has_mark(self, mark):
        return hasattr(getattr(self, self._testMethodName), mark)

    def start_on_host(self, command, **options):
        process = sharing.start(command, **options)
        self.addCleanup(process.kill)
        return process.pid, process.wait(TIME_LIMIT)

    def start_on_gpu(self, command, **options):
        gpu, asserting = sharing.Gpu(self.binaries), self.has_mark("asserts")
        dumps = sharing.has_dumps_on(command, options["env"])
        pid, status, _ = gpu.run(
            command, TIME_LIMIT, killable=not (asserting or dumps), **options,
            alone=asserting or (dumps and self.faults) or self.has_mark("alone"))
        if status is None:
            gpu.stop(f"{shlex.join(command)} had to be killed after {TIME_LIMIT} s")
        return pid, status

    def start(self, command, variables, layered, uses_gpu=True):
        folder = self.folder / str(len(self.runs))
        folder.mkdir()
        if self.simulated:
            variables = {"LD_LIBRARY_PATH": self.binaries / SIMULATOR,
                         "SIM_CUDA_KERNEL_LOG": folder / "kernel-log", **variables}
        if layered:
            variables = {"LD_PRELOAD": self.binaries / LAYER, "FAULTLINE_LOG": "trace",
                         "FAULTLINE_LOG_FORMAT": "json", "FAULTLINE_LOG_FILE": folder / "log.%p",
                         "FAULTLINE_DIR": folder / "records", **variables}
        # A framework may live, and keep its caches, where only the caller can reach.
        user = Case.user if command[0].startswith(str(self.binaries / "tests")) else None
        if user:
            os.chown(folder, NOBODY, NOBODY)
        start = self.start_on_gpu if uses_gpu and not self.simulated else self.start_on_host
        self.runs.append(Run(command, {k: str(v) for k, v in variables.items()}, folder, user,
                             start))
        return self.runs[-1]

    def xid_line(self, run, xid, mark):
        """The kernel's line about a run. In a container it has another pid: then mark tells."""
        for _ in range(10):
            log = run.read("kernel-log") if self.simulated else self.dmesg()
            lines = [line for line in log.splitlines() if "Xid" in line and f"): {xid}," in line]
            # A page fault in exact mode is an Xid 13 too, and may be logged under another's pid.
            lines = [line for line in lines if not re.search(r"ESR \w+=0x\w*17 ", line)]
            lines = ([line for line in lines if f"pid={run.pid}," in line] or
                     [line for line in lines if mark in line])
            if lines:
                return lines[-1] + "\n"
            time.sleep(0.3)
        self.assertFalse(self.simulated, "the simulated driver logged no Xid line")
        self.skipTest("right in the process, but dmesg does not show the driver's Xid line")

    def dmesg(self):
        result = subprocess.run("dmesg", shell=True, capture_output=True, errors="replace")
        if result.returncode:
            self.skipTest(f"right in the process, but no Xid line: {result.stderr.strip()}")
        return result.stdout

    def explain(self, run, text):
        (run.folder / "pasted").write_text(text)
        print(f"  explaining: {text}", end="")
        answer = self.without_gpu([str(self.binaries / "faultline"), "explain", "--json", "--dir",
                                   str(run.folder / "records"), str(run.folder / "pasted")])
        self.assertSucceeded(answer)
        return self.only([json.loads(line) for line in answer.stdout.splitlines()], "explanation")

    def ask(self, run, *arguments):
        """What the command prints about a run's records."""
        answer = subprocess.run(
            [self.binaries / "faultline", *arguments, "--dir", run.folder / "records"],
            stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        return answer.stdout or answer.stderr

    def save_reports(self, folder):
        """What a user would read of each run with the layer, and the layer's own log."""
        for number, run in enumerate(run for run in self.runs if "LD_PRELOAD" in run.variables):
            verbs = ["explain", "report"] if run.events("fault") else ["report"]
            text = "".join(f"$ faultline {verb}\n{self.ask(run, verb)}\n" for verb in verbs)
            log = [f"{json.dumps(entry)}\n" for entry in run.log if entry["event"] != "call"]
            (folder / f"{self.id()}.{number}.txt").write_text(
                f"status: {run.status}\nstderr:\n{shorten(run.read('stderr'), 12, 300)}\n{text}")
            (folder / f"{self.id()}.{number}.jsonl").write_text("".join(log))

    def only(self, items, noun):
        self.assertEqual(len(items), 1, f"there must be exactly one {noun}")
        return items[0]

    def assertSucceeded(self, run):
        self.assertEqual(run.status, 0, f"the status of {run.command[0]}")

    def assertQuiet(self, run):
        self.assertSucceeded(run)
        self.assertTrue(run.events("start"), "the layer never started")
        self.assertEqual(run.findings, [])
        self.assertEqual([fault["verdict"] for fault in run.events("fault")], [])

    def assertNamesFunction(self, stack, function):
        self.assertIn(function, [frame["function"] for frame in stack])

    def assertNamesLine(self, stack, file, mark):
        number = self.only(lines_marked(SOURCE / file, mark), repr(mark))
        self.assertIn((file, number),
                      [(Path(frame["file"] or "").name, frame["line"]) for frame in stack])
