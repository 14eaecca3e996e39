"""What the tests of the programs in programs/ ask of a report."""
import json
from dataclasses import dataclass
from pathlib import Path

from harness import SOURCE, Case
from marked_lines import lines_marked

EXACT = {"FAULTLINE_EXACT": "on"}
BLOCKING = {"CUDA_LAUNCH_BLOCKING": "1"}
EXPLAINED = ["verdict", "address", "kernel", "suspects", "block", "earlier_blocks"]


def marked(file, mark):
    """The file and number of each line of that program that has the mark."""
    return [(file, number) for number in lines_marked(SOURCE / "programs" / file, mark)]


def line(file, mark):
    (only,) = marked(file, mark)
    return only


def place(frame):
    return Path(frame["file"] or "").name, frame["line"]


def places(stack):
    return [place(frame) for frame in stack or [] if frame["line"]]


def candidates(fault):
    return [fault["kernel"], *fault["suspects"]] if fault["kernel"] else fault["suspects"]


def sites(launch):
    return places(launch["launched_at"]) + places(launch.get("captured_at"))


def outline(fault):
    """Short enough for a failure's message."""
    return "".join(f"\n  {'kernel' if launch is fault['kernel'] else 'suspect'} "
                   f"{launch['name']}, {launch['certainty']}, {sites(launch)}"
                   for launch in candidates(fault))


@dataclass
class Culprit:
    program: str
    name: str  # a pattern for the kernel's
    source: str = None  # the file of the access, if it has line information
    mark: str = "BUG"  # of the line that launches it
    access: str = "faults"  # the mark of the access


class BlameCase(Case):
    """Each check is a subtest, so that one run on a GPU shows all that is wrong."""

    def play(self, command, **variables):
        return self.layered(command, FAULTLINE_LOG="info", OMP_NUM_THREADS=1,
                            XLA_PYTHON_CLIENT_PREALLOCATE="false", **variables)

    def fault_of(self, command, culprit, **variables):
        """Checks what must hold of every report, and returns the fault."""
        self.culprit, self.site = culprit, line(culprit.program, culprit.mark)
        self.faulted = self.play(command, **variables)
        fault = self.only(self.faulted.events("fault"), "report")
        with self.subTest("nothing false is said"):
            self.assertTruthful(fault)
        with self.subTest("the launch is among the candidates"):
            self.assertTrue(any(self.site in sites(launch) for launch in candidates(fault)),
                            outline(fault))
        with self.subTest("explain agrees"):
            explained = json.loads(self.ask(self.faulted, "explain", "--json"))
            for key in EXPLAINED:
                self.assertEqual(explained[key], fault[key], key)
        with self.subTest("no dump is left but the user's"):
            self.assertEqual(len([*self.faulted.folder.rglob("core*")]),
                             "CUDA_ENABLE_COREDUMP_ON_EXCEPTION" in variables)
        return fault

    def assertTruthful(self, fault):
        kernel = fault["kernel"]
        if kernel and kernel["certainty"] == "exact":
            self.assertLeads(fault)
        if kernel and kernel["line"] and self.culprit.source:
            self.assertAtItsLine(kernel)
        self.assertLessEqual({launch["certainty"] for launch in fault["suspects"]}, {"likely"})
        for finished in marked(self.culprit.program, "waited for"):
            for launch in candidates(fault):
                self.assertNotIn(finished, sites(launch), outline(fault))

    def assertNamed(self, fault):
        self.assertTrue(fault["kernel"], f"no kernel is named{outline(fault)}")
        self.assertRegex(fault["kernel"]["name"], self.culprit.name, outline(fault))

    def assertLeads(self, fault):
        self.assertNamed(fault)
        self.assertIn(self.site, sites(fault["kernel"]), outline(fault))

    def assertExact(self, fault):
        self.assertLeads(fault)
        self.assertEqual(fault["kernel"]["certainty"], "exact", outline(fault))

    def assertAtItsLine(self, kernel):
        self.assertEqual(place(kernel), line(self.culprit.source, self.culprit.access))

    def assertFewSites(self, fault):
        self.assertLessEqual(len(candidates(fault)), 3, outline(fault))

    def assertAt(self, stack, file, mark):
        self.assertIn(line(file, mark), places(stack), mark)

    def assertLived(self, owner, file, allocates="allocates", frees="frees"):
        self.assertTrue(owner, "there is no block")
        self.assertAt(owner["allocated_at"], file, allocates)
        self.assertAt(owner["freed_at"], file, frees)
