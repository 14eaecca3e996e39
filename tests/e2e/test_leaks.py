"""With FAULTLINE_LEAKS, memory that was never freed is a finding."""
import harness
import marks
from marks import mark


class Leaks(marks.Case):
    program = "leaks.py"

    def leaks(self, *words, **variables):
        run = self.played = self.layered(*self.command(*words), FAULTLINE_LEAKS="on", **variables)
        self.assertTrue(run.events("start"), run)
        return [(leak["finding"], leak["size"], mark(leak["at"])) for leak in run.events("finding")]

    def test_each_stack_is_one_finding_with_its_sum(self):
        self.assertEqual(self.leaks("some"), [("leak", 3 << 20, "leaks")])
        self.assertRegex(self.text("report"), "leak: 3 MiB of device memory in 3 allocations .*"
                         f"{self.place('leaks')}")

    def test_the_end_of_its_context_does_not_excuse_it(self):
        self.assertEqual(self.leaks("some", "release"), [("leak", 3 << 20, "leaks")])

    def test_it_is_off_by_default(self):
        self.assertCorrect("some")

    def test_only_a_normal_exit_counts(self):
        for ending in "fail", "worker", "fault":
            with self.subTest(ending):
                self.assertEqual(self.leaks("some", ending), [])

    def test_an_exit_handler_may_still_free_it(self):
        self.assertEqual(self.leaks("freed_last"), [])

    def test_what_pytorch_keeps_is_no_leak(self):
        for variables in ({}, {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
                          {"FAULTLINE_BLOCKS": "off"}):
            with self.subTest(variables):
                self.assertEqual(self.leaks("tensors", **variables), [])

    def test_nor_is_an_array_that_cupy_keeps(self):
        self.assertEqual(self.leaks("own_pool", "cupy"), [])

    def test_a_pools_block_leaks_and_its_segments_do_not(self):
        self.assertEqual(self.leaks("own_pool"), [("leak", 64, "block")])

    def test_it_fails_a_gate_unless_it_is_suppressed(self):
        (self.folder / "known").write_text("leak:make_buffer\n")
        gate = "run", "--leaks", "--error-exitcode=9"
        self.assertStatus(self.faultline(*gate, *self.command("some")), 9)
        self.assertSucceeded(self.faultline(*gate, "--suppressions", self.folder / "known",
                                            *self.command("some")))


if __name__ == "__main__":
    harness.main()
