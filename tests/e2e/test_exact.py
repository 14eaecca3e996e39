"""Exact mode hides no failure, and leaves the program's own core dumps alone."""
import re
import signal

import clues
import harness
from kernel_fault import PROGRAM, DriverCase

MACHINE = harness.BUILD / "tests/e2e/.libs/machine.so"

# The wait that meets the fault succeeds, and the dump gives its first sign only afterwards.
UNNOTICED = {"SIM_CUDA_SLOW_DUMP": 9, "SIM_CUDA_LATE_SIGN_MS": 20}


class ExactCase(DriverCase):
    def play(self, steps, **variables):
        return super().play(steps, FAULTLINE_EXACT="on", **variables)

    def dumps(self):
        return [re.sub("_.*[0-9]", "", path.name) for path in self.result.folder.glob("*.nvcudmp")]


class Errors(ExactCase):
    def test_every_route_gives_the_error_of_a_run_without_the_layer(self):
        for kernel in "fail_assertion", "raise_trap", "read_at", "write_misaligned", "copy":
            with self.subTest(kernel):
                steps = f"resolve {kernel} wait linked resolved stream to-host"
                self.assertEqual(self.play(steps).stdout.splitlines()[1:],
                                 self.bare(PROGRAM, *steps.split()).stdout.splitlines()[1:])
                self.assertSucceeded(self.result)
                self.assertNotEqual(self.result.said["wait"], "0")

    def test_the_simulated_driver_lets_a_wait_succeed_during_a_dump(self):
        run = self.bare(PROGRAM, "read_at", "wait", "die", CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1,
                        SIM_CUDA_SLOW_DUMP=9)
        self.assertEqual(run.said["wait"], "0")

    def test_but_no_wait_succeeds_once_the_dump_has_begun(self):
        for steps in "wait", "to-host", "idle wait", "idle stream", "idle to-host":
            with self.subTest(steps):
                self.fault(f"read_at {steps} die", SIM_CUDA_SLOW_DUMP=9)
                self.assertEqual(self.result.said[steps.split()[-1]], "700")

    def test_nor_if_libcuda_never_returns_the_error(self):
        fault = self.fault("read_at idle wait", SIM_CUDA_SLOW_DUMP=10**9, MACHINE_NO_SLEEP=1,
                           LD_PRELOAD=f"{harness.LAYER} {MACHINE}")
        self.assertEqual((self.result.said["wait"], fault["verdict"], self.queries()),
                         ("700", "no-address", []))
        self.assertInstruction("read_at", 317)

    def test_a_healthy_context_s_waits_still_succeed(self):
        self.fault("read_at idle second before wait", SIM_CUDA_SLOW_DUMP=9)
        self.assertEqual(self.result.said["wait"], "0")


class Statuses(ExactCase):
    def test_a_program_that_was_never_told_does_not_exit_with_0(self):
        for end in "", "_exit", "quick_exit", "reset", "clean-up":
            with self.subTest(end):
                self.fault(f"read_at wait {end}", **UNNOTICED)
                self.assertEqual((self.result.said["wait"], self.result.status), ("0", 1))
                self.assertIn("status 1 in place of 0", self.result.messages[-1])

    def test_a_report_has_the_error_even_if_no_call_returned_it(self):
        self.fault("read_at wait", **UNNOTICED)
        self.assertRegex(self.faultline("explain", "--dir", self.result.folder / "records").stdout,
                         r"the error was 700 \(ILLEGAL_ADDRESS\)\n")

    def test_its_own_failure_stands(self):
        self.fault("read_at wait fail", **UNNOTICED)
        self.assertStatus(self.result, 3)

    def test_one_that_was_told_may_exit_as_it_likes(self):
        self.fault("read_at wait until-failure", **UNNOTICED)
        self.assertEqual((self.result.said["failure"], self.result.status), ("700", 0))


class Teardown(ExactCase):
    def test_a_dead_context_s_is_skipped_and_no_dump_is_left(self):
        run = self.play("read_at wait reset")
        self.assertSucceeded(run)
        self.assertEqual([run.said[key] for key in ("wait", "reset", "resets")], ["700", "0", "0"])
        self.assertEqual(self.dumps(), [])

    def test_a_healthy_context_s_is_not(self):
        run = self.play("read_at wait second before destroy")
        self.assertEqual((run.said["destroy"], run.said["destroyed"]), ("0", "1"))
        run = self.play("second read_at wait destroy first reset")
        self.assertEqual((run.said["destroyed"], run.said["resets"]), ("0", "1"))

    def test_a_context_that_has_the_layer_s_dump_stays_protected_when_the_layer_gives_way(self):
        run = self.play("before own-dumps read_at wait reset")
        self.assertEqual((run.status, run.said["resets"], self.dumps()), (0, "0", []))
        self.assertInstruction("read_at", 317)


class Settings(ExactCase):
    def test_it_is_silent_in_a_correct_program_and_noted_in_the_record(self):
        self.assertQuiet(self.play("before wait reset"))
        self.assertEqual(clues.modes(self.result.records[0]), clues.EXACT | clues.EXACT_WANTED)

    def test_a_dump_that_the_user_or_the_program_set_up_is_written_as_without_the_layer(self):
        for steps, variables, name in [
                ("", {"CUDA_COREDUMP_FILE": "mine.nvcudmp"}, "mine.nvcudmp"),
                ("", {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1}, "core.nvcudmp"),
                ("own-dumps", {}, "core.nvcudmp"),
                ("context-dumps", {}, "context.nvcudmp"),
                ("flag-dumps", {}, "core.nvcudmp"),
                ("primary-dumps", {}, "core.nvcudmp"),
                ("before primary-dumps", {}, "core.nvcudmp"),
                ("second-with-dumps", {}, "core.nvcudmp")]:
            with self.subTest(steps, **variables):
                run = self.play(f"{steps} read_at wait", SIM_CUDA_KERNEL_LOG="kernel-log",
                                **variables)
                self.assertStatus(run, -signal.SIGABRT)
                self.assertEqual(self.dumps(), [name])
                answer = self.only(self.explain(run, "-", stdin=run.read("kernel-log")))
                self.assertEqual(answer["verdict"], "use-after-free")

    def test_turning_dumps_off_under_a_context_does_not_lose_its_faults(self):
        run = self.bare(PROGRAM, "own-dumps", "no-dumps", "read_at", "wait")
        self.assertEqual(run.said["wait"], "0", "the simulated driver must lose it")
        self.fault("no-dumps read_at wait")
        self.assertEqual(self.result.said["wait"], "700")

    def test_one_context_s_own_dump_leaves_exact_mode_on_in_the_others(self):
        self.fault("second context-dumps first read_at wait")
        self.assertEqual(self.dumps(), [])
        self.assertInstruction("read_at", 317)

    def test_where_it_cannot_work_it_says_why_once_and_goes_on(self):
        for name, value, reason in [
                ("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", 0, "refuses"),
                ("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", 1, "your own settings"),
                ("SIM_CUDA_BESIDE_A_TOOL", 1, "a debugger or a profiler"),
                ("SIM_CUDA_FAIL", "cuCoredumpGetAttributeGlobal:801", "this driver"),
                ("FAULTLINE_FAULT_ADDRESS", "off", "FAULTLINE_FAULT_ADDRESS is off")]:
            with self.subTest(name):
                fault = self.fault("read_at wait reset", **{name: value})
                self.assertEqual(fault["result"], 700)
                self.assertRegex(self.only(self.result.messages), f"^exact mode is off.*{reason}")
                self.assertEqual(clues.modes(self.result.records[0]), clues.EXACT_WANTED)

    def test_a_driver_without_flags_has_switches_that_do_the_same(self):
        fault = self.fault("read_at wait", SIM_CUDA_VERSION=12040)
        self.assertEqual((fault["kernel"]["certainty"], self.result.said["wait"]), ("exact", "700"))
        self.assertStatus(self.play("own-dumps read_at wait", SIM_CUDA_VERSION=12040),
                          -signal.SIGABRT)

    def test_the_doctor_tells_whether_it_works(self):
        self.assertRegex(self.faultline("doctor").stdout, r"\n  exact +yes ")
        self.assertRegex(self.faultline("doctor", CUDA_ENABLE_COREDUMP_ON_EXCEPTION=0).stdout,
                         r"\n  exact +warn ")


if __name__ == "__main__":
    harness.main()
