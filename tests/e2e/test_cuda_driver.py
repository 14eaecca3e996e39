"""What NVIDIA's driver tells of a fault: that it happened, whichever call is first, and where."""
import signal

import clues
import harness
from kernel_fault import FAULTS, PROGRAM, DriverCase


class FirstCall(DriverCase):
    def test_a_fault_is_reported_before_a_call_without_a_hook_returns_it(self):
        for step, verdict, result in FAULTS:
            with self.subTest(step):
                fault = self.fault(f"{step} idle linked die")
                self.assertStatus(self.result, -signal.SIGKILL)
                self.assertEqual(self.result.said["linked"], str(result))
                self.assertEqual((fault["verdict"], fault["device"], fault["call"]),
                                 (verdict, 0, "cuMemGetInfo"))
                self.assertEqual(self.only(self.explain(self.result))["verdict"], verdict)

    def test_later_calls_and_the_exit_do_not_report_it_again(self):
        for step, verdict, _ in FAULTS:
            for exact in "off", "on":
                with self.subTest(step, exact=exact):
                    fault = self.fault(f"{step} idle wait resolve resolved wait reset",
                                       FAULTLINE_EXACT=exact)
                    self.assertEqual(fault["verdict"], verdict)

    def test_a_hooked_call_that_is_under_way_is_named_with_its_result(self):
        for step, verdict, result in FAULTS:
            with self.subTest(step):
                fault = self.fault(f"{step} wait die")
                self.assertEqual((fault["verdict"], fault["call"], fault["result"]),
                                 (verdict, "cuCtxSynchronize", result))

    def test_a_function_from_the_resolver_reports_a_fault_that_had_no_other_sign(self):
        fault = self.fault("resolve fail_assertion idle resolved die", SIM_CUDA_LATE_ASSERTIONS=1)
        self.assertEqual((fault["call"], fault["result"]), ("cuMemGetInfo", 710))
        self.assertEqual(fault["noticed_at"][0]["function"], "call_resolved")
        self.assertEqual(fault["detail"], "an assertion in a kernel")

    def test_a_function_from_the_resolver_gets_every_argument(self):
        self.assertEqual(self.play("many-arguments").stdout.splitlines()[1:],
                         ["relayed 1", "arguments 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 0.5"])

    def test_every_sticky_result_is_a_fault_and_has_a_name(self):
        for result in 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911:
            with self.subTest(result):
                run = self.preloaded(PROGRAM, "resolve", "resolved",
                                     SIM_CUDA_FAIL=f"cuMemGetInfo:{result}")
                self.assertRegex(run.stderr, rf"{result} \([A-Z_]+\)")

    def test_another_failure_is_no_fault(self):
        run = self.play("resolve resolved", SIM_CUDA_FAIL="cuMemGetInfo:2")
        self.assertQuiet(run)
        self.assertEqual(run.said["resolved"], "2")

    def test_the_allocations_of_older_kernel_drivers_are_understood(self):
        for size in 32, 40:
            with self.subTest(size):
                fault = self.fault("read_at wait", SIM_CUDA_OLD_ALLOCATIONS=size)
                self.assertSucceeded(self.result)
                self.assertEqual((fault["verdict"], fault["access"]), ("use-after-free", "read"))

    def test_guard_mode_refuses_a_null_attribute_entry_as_the_driver_does(self):
        run = self.play("null-entry", FAULTLINE_GUARD="on")
        self.assertQuiet(run)
        self.assertEqual((run.said["attributes"], run.said["size"]), ("1", "7"))
        self.assertEqual(self.only(run.events("exit"))["guarded"], 3)


class Assertions(DriverCase):
    def test_the_first_threads_line_is_kept_in_any_mode_and_whenever_it_comes(self):
        for steps, late in ("wait", 0), ("wait", 1), ("idle wait", 0):
            for exact in "off", "on":
                with self.subTest(steps, exact=exact, late=late):
                    fault = self.fault(f"fail_assertion {steps}", FAULTLINE_EXACT=exact,
                                       SIM_CUDA_LATE_ASSERTIONS=late)
                    self.assertEqual(self.result.said["wait"], "710")
                    self.assertEqual(fault["detail"], "an assertion in a kernel")
                    self.assertClue(source=clues.ASSERTION, file="/src/lookup.cu", line=42,
                                    function="void ops::lookup(T *, long) [with T = float]",
                                    condition='index < rows && "100% wrong: [1]"',
                                    block=[7, 1, 0], thread=[32, 0, 2])

    def test_the_drivers_lines_come_whole_and_before_the_report(self):
        steps = "fail_assertion", "idle", "linked"
        lines = self.bare(PROGRAM, *steps).stderr
        self.assertEqual(lines.count("failed.\n"), 3)
        self.assertTrue(self.preloaded(PROGRAM, *steps).stderr.startswith(lines + "faultline["))

    def test_each_gpu_s_assertion_is_reported_with_its_own_line(self):
        self.play("fail_assertion wait second fail_assertion_further_down wait")
        self.assertEqual([fault["device"] for fault in self.result.events("fault")], [0, 1])
        self.assertCountEqual([clue["line"] for clue in self.clues()], [42, 43])

    def test_two_that_are_printed_together_are_not_mixed_up(self):
        for second, lines in ("fail_assertion", [42, 42]), ("fail_assertion_further_down", []):
            with self.subTest(second):
                self.play(f"fail_assertion second {second} idle wait first wait")
                self.assertEqual([fault["detail"] for fault in self.result.events("fault")],
                                 ["an assertion in a kernel"] * 2)
                self.assertEqual([clue["line"] for clue in self.clues()], lines)

    def test_exact_mode_cannot_tell_a_trap_from_an_assertion_without_text(self):
        self.assertEqual(self.fault("raise_trap wait")["detail"], "an exception in a kernel")
        for kernel in "raise_trap", "fail_assertion":
            fault = self.fault(f"{kernel} idle wait", FAULTLINE_EXACT="on",
                               SIM_CUDA_LATE_ASSERTIONS=1)
            self.assertEqual((fault["detail"], self.clues()),
                             ("an assertion or a trap in a kernel", []))


class Mps(DriverCase):
    def test_an_innocent_client_s_only_kernel_is_not_named(self):
        self.assertEqual(self.fault("before neighbour wait")["kernel"]["name"], "before")
        for variables in {}, {"FAULTLINE_EXACT": "on"}, {"CUDA_LAUNCH_BLOCKING": 1}:
            with self.subTest(**variables):
                fault = self.fault("before neighbour wait", SIM_CUDA_MPS=1, **variables)
                self.assertEqual((fault["kernel"], fault["blame"], fault["rule"]),
                                 (None, "unknown", "mps-client"))
                self.assertIsNone(self.only(self.explain(self.result))["kernel"])

    def test_nor_is_that_of_a_client_which_the_server_ended(self):
        fault = self.fault("before wait", SIM_CUDA_FAIL="cuCtxSynchronize:810")
        self.assertEqual((fault["kernel"], fault["result"], fault["rule"]),
                         (None, 810, "mps-terminated"))

    def test_the_process_s_own_evidence_names_one(self):
        for kernel in "read_at", "write_misaligned":
            fault = self.fault(f"{kernel} wait", SIM_CUDA_MPS=1)
            self.assertEqual((fault["kernel"]["name"], fault["kernel"]["certainty"]),
                             (kernel, "likely"))
        self.assertEqual(self.fault("fail_assertion wait", SIM_CUDA_MPS=1)["rule"], "assertion")


class Instructions(DriverCase):
    def test_a_page_fault_has_no_instruction_by_default(self):
        self.fault("before read_at after wait")
        self.assertEqual((self.clues(), clues.modes(self.result.records[0])), ([], 0))

    def test_other_errors_have_one_by_default(self):
        for kernel, line in ("write_misaligned", 20), ("overrun_shared", 30):
            with self.subTest(kernel):
                self.fault(f"before {kernel} after wait")
                self.assertInstruction(kernel, line)

    def test_717_keeps_its_page_or_else_has_the_exact_address(self):
        fault = self.fault("read_in_window wait")
        self.assertEqual((fault["verdict"], fault["result"], fault["address"]),
                         ("use-after-free", 717, self.result.said["freed"]))
        self.assertInstruction("read_in_window", 40)
        self.assertEqual(self.fault("read_in_window_alone wait")["address"], "0x7fd100000400")
        self.assertInstruction("read_in_window_alone", 50)

    def test_exact_mode_finds_the_kernel_and_its_line(self):
        for steps in ["before read_at after wait", "library before read_at after wait",
                      "before read_at after idle linked die", "before read_at after",
                      "before after wait reload read_at before wait"]:
            with self.subTest(steps):
                self.assertEqual(self.fault(steps, FAULTLINE_EXACT="on")["verdict"],
                                 "use-after-free")
                self.assertInstruction("read_at", 317)

    def test_a_kernel_without_line_information_has_no_file(self):
        self.fault("read_at_without_lines after wait", FAULTLINE_EXACT="on")
        self.assertInstruction("read_at_without_lines", 0)

    def test_an_unload_during_the_dump_waits_for_the_report(self):
        self.fault("before read_at idle clean-up wait", FAULTLINE_EXACT="on", SIM_CUDA_SLOW_DUMP=9)
        self.assertInstruction("read_at", 317)

    def test_an_unloaded_kernel_is_only_likely(self):
        self.fault("before read_at unload wait", FAULTLINE_EXACT="on")
        self.assertInstruction("read_at", 0, certain=False)

    def test_without_a_dump_an_unknown_driver_is_never_certain(self):
        no_dump = {"FAULTLINE_EXACT": "on", "SIM_CUDA_DUMP_LIMIT": 1}
        self.fault("before read_at wait", **no_dump, SIM_CUDA_VERSION=13020)
        self.assertInstruction("read_at", 317, certain=False)
        for layout in 1, 2:
            with self.subTest(layout):
                self.fault("before read_at wait", **no_dump, SIM_CUDA_OTHER_LAYOUT=layout)
                self.assertEqual([clue for clue in self.clues() if clue["certain"]], [])


if __name__ == "__main__":
    harness.main()
