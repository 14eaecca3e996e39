"""faultline run --deep finds the bugs that never fault, and nothing in correct programs."""
import json

import test_correct
from blame import BlameCase, Culprit, candidates, line, sites
from harness import slow


class DeepCase(BlameCase):
    def play(self, command, **variables):
        return super().play([str(self.binaries / "faultline"), "run", "--deep", "--", *command],
                            **variables)


class Overruns(DeepCase):
    """1,024 floats end at the guard. After 1,001 there is slack, whatever the alignment."""

    def assertFaults(self, command, culprit, allocates="allocates"):
        fault = self.fault_of(command, culprit)
        self.assertEqual((fault["verdict"], fault["side"]), ("out-of-bounds", "end"))
        self.assertLeads(fault)
        self.assertAt(fault["allocated_at"], culprit.program, allocates)
        return fault

    def assertFound(self, command, culprit, allocates="allocates"):
        run = self.play(command)
        self.assertSucceeded(run)
        finding = self.only(run.events("finding"), "finding")
        self.assertEqual((finding["finding"], finding["range"]["size"]), ("guard-overrun", 4004))
        self.assertEqual(int(finding["address"], 16) // 4,
                         int(finding["range"]["base"], 16) // 4 + 1001)
        self.assertAt(finding["allocated_at"], culprit.program, allocates)
        self.assertRegex(candidates(finding)[0]["name"], culprit.name)
        self.assertIn(line(culprit.program, "BUG"), sites(candidates(finding)[0]))

    def test_a_missing_mask_in_triton(self):
        file = "missing_mask.py"
        fault = self.assertFaults(self.script("triton", file),
                                  Culprit(file, "add_kernel", file, "launches", "BUG"))
        self.assertExact(fault)
        self.assertAtItsLine(fault["kernel"])
        self.assertEqual((fault["block"]["allocator"], fault["block"]["size"]),
                         ("pytorch", 4 * 98432))

    def test_numba_at_the_access(self):
        file = "numba_off_by_one.py"
        self.assertFaults(self.script("numba", file, 1024), Culprit(file, "number_them", file))

    def test_numba_in_the_slack(self):
        file = "numba_off_by_one.py"
        self.assertFound(self.script("numba", file, 1001), Culprit(file, "number_them"))

    def test_cupy_at_the_access(self):
        file = "cupy_off_by_one.py"
        self.assertFaults(self.script("cupy", file, 1024), Culprit(file, "number_them"))

    def test_cupy_in_the_slack(self):
        file = "cupy_off_by_one.py"
        self.assertFound(self.script("cupy", file, 1001), Culprit(file, "number_them"))

    def test_pinned_memory_in_its_red_zone(self):
        file = "pinned_off_by_one.py"
        finding = self.only(self.play(self.script("cupy", file)).events("finding"), "finding")
        self.assertEqual(finding["finding"], "guard-overrun")
        self.assertAt(finding["allocated_at"], file, "allocates")

    @slow
    def test_jax_at_the_access(self):
        file = "jax_off_by_one.py"
        self.assertFaults(self.script("jax", file, 1024), Culprit(file, "mark_one"), "BUG")

    @slow
    def test_jax_in_the_slack(self):
        file = "jax_off_by_one.py"
        self.assertFound(self.script("jax", file, 1001), Culprit(file, "mark_one"), "BUG")

    def cublas(self, count):
        return [*self.compiled("programs/cublas_off_by_one.cu", "-g", "-lcublas"), str(count)]

    def test_cublas_at_the_access(self):
        self.assertFaults(self.cublas(1024), Culprit("cublas_off_by_one.cu", "scal"))

    def test_cublas_in_the_slack_of_a_block_that_is_never_freed(self):
        self.assertFound(self.cublas(1001), Culprit("cublas_off_by_one.cu", "scal"))


class Lifetimes(DeepCase):
    def test_a_stale_pointer_names_the_temporary(self):
        file = "stale_pointer.py"
        fault = self.fault_of(self.script("triton", file, "keep"),
                              Culprit(file, "gather_kernel", file, "launches"))
        self.assertEqual(fault["verdict"], "use-after-free")
        self.assertExact(fault)
        self.assertAtItsLine(fault["kernel"])
        self.assertLived(fault["block"], file, "BUG", "BUG")

    def test_a_stream_race_names_the_use_and_the_free(self):
        file = "stream_race.py"
        run = self.play(self.script("torch", file))
        self.assertSucceeded(run)
        race = self.only(run.events("finding"), "finding")
        self.assertEqual(race["finding"], "stream-race")
        self.assertAt(race["kernel"]["launched_at"], file, "launches")
        self.assertAt(race["at"], file, "frees")
        self.assertAt(race["allocated_at"], file, "allocates")
        self.assertNotEqual(race["stream"], race["kernel"]["stream"])

    def test_record_stream_mends_the_race(self):
        run = self.play(self.script("torch", "stream_race.py", "record_stream"))
        self.assertQuiet(run)
        self.assertEqual(run.said["wrong"], "0")


class Correct(DeepCase, test_correct.Correct):
    variables = {"FAULTLINE_EXACT": "off"}  # they run side by side, so a false fault must not dump

    def check(self, command, **variables):
        super().check(command, **variables)
        self.assertGreater(json.loads(self.ask(self.runs[-1], "report", "--json"))
                           ["guard"]["guarded"], 0)

    def ordinary(self, name):
        self.check(self.script("triton", "ordinary_under_deep.py", name))
        return self.runs[-1].said["result"]

    def test_triton_in_a_graph(self):
        self.assertEqual(self.ordinary("triton_in_a_graph"), "512")

    def test_a_tensor_that_is_shared_with_a_worker(self):
        self.assertEqual(self.ordinary("shared_with_a_worker"), "2001")

    def test_pytorchs_statistics(self):
        self.assertEqual(self.ordinary("statistics"), "4096")

    def test_a_read_of_the_padding_ends_with_the_command_that_finds_it(self):
        self.ordinary("read_in_the_padding")
        summary = self.only(self.runs[-1].events("deep"), "summary")
        self.assertEqual(summary["guarded"] + summary["red_zones"], summary["total"])
        self.assertIn("--sanitizer=memcheck", summary["next_step"])


test_correct.add_shards(Correct, "torch", "opinfo_samples")
