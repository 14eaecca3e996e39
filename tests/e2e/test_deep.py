"""--deep: what it sets, what it finds, what it leaves running, and what it says at the end."""
import re
import sys

import harness
import marks
from marks import life, mark


class Variables(harness.Case):
    def added(self, run):
        self.assertEqual((run.status, run.stderr), (0, ""))
        plain = self.bare("env").stdout
        return {line for line in run.stdout.splitlines()
                if not re.match("LD_PRELOAD|ASAN_OPTIONS|faultline_run|PWD|SHLVL|_=", line)
                and line.split("=")[0] + "=" not in plain}

    def test_the_variable_does_what_the_flag_does_in_silence(self):
        added = self.added(self.faultline("run", "--deep", "--", "env"))
        self.assertEqual(self.added(self.preloaded("env", FAULTLINE_DEEP="on")), added)
        self.assertLess({"UR_L0_DISABLE_USM_ALLOCATOR=1", "EnableDeviceUsmAllocationPool=0",
                         "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async"}, added)

    def test_an_interpreter_and_a_shell_see_them(self):
        for command in [(sys.executable, "-c", "import os; print(os.environ['NEOReadDebugKeys'])"),
                        ("bash", "-c", "echo $NEOReadDebugKeys")]:
            self.assertEqual(self.preloaded(*command, FAULTLINE_DEEP="on").stdout, "1\n")

    def test_the_users_value_is_kept(self):
        run = self.preloaded("env", FAULTLINE_DEEP="on", XLA_PYTHON_CLIENT_ALLOCATOR="bfc")
        self.assertIn("XLA_PYTHON_CLIENT_ALLOCATOR=bfc", self.added(run))

    def test_nothing_is_set_without_it(self):
        for flags in ["--guard"], ["--no-deep"], ["--deep", "--no-enable"]:
            added = self.added(self.faultline("run", *flags, "--", "env"))
            self.assertEqual([line for line in added if not line.startswith("FAULTLINE")], [])


class DeepCase(marks.Case):
    def command(self, *words):
        return [harness.COMMAND, "run", "--deep", "--", *super().command(*words)]


class Pools(DeepCase):
    program = "guarded_pools.py"

    def overrun(self, *words, **variables):
        finding = self.only(self.play("overrun", *words, **variables).events("finding"), "finding")
        self.assertEqual((finding["finding"], mark(finding["allocated_at"])),
                         ("guard-overrun", "allocates"))
        self.assertEqual((finding["kernel"]["name"], mark(finding["kernel"]["launched_at"])),
                         ("copy_at", "writes"))
        return finding

    def test_an_overrun_of_one_byte_faults_at_the_guard(self):
        for ending in "exit", "free":
            fault = self.fault("overrun", 1024, 1024, ending)
            self.assertEqual((fault["verdict"], life(fault)),
                             ("out-of-bounds", ("allocates", None)))

    def test_a_write_into_the_slack_names_the_block_and_its_kernel(self):
        self.assertEqual(mark(self.overrun(1001, 1001)["at"]), "frees")
        self.assertRegex(self.text("report"), "wrote 1 byte .* just past the end of 1001 bytes .*"
                         r"overrun \(\S+\).* given to: kernel copy_at, as its argument 2")

    def test_a_graphs_kernel_is_among_those_that_were_given_the_block(self):
        finding = self.only(self.play("overrun_in_a_graph").events("finding"), "finding")
        self.assertEqual(mark(finding["kernel"]["launched_at"]), "captures")

    def test_the_command_that_a_slack_write_gives_makes_it_fault(self):
        self.overrun(1004, 1004)
        given = re.search(r"under: ((?:\w+=\w+ )+)faultline run --deep ", self.text("report"))
        variables = dict(word.split("=") for word in given[1].split())
        self.assertEqual(self.fault("overrun", 1004, 1004, **variables)["verdict"], "out-of-bounds")

    def test_a_block_that_is_never_freed_is_checked_when_its_process_or_context_ends(self):
        for ending, call in ("exit", "exit"), ("reset", "cuDevicePrimaryCtxReset"):
            self.assertEqual(self.overrun(1001, 1001, ending)["call"], call)

    def test_a_write_to_the_last_byte_is_correct(self):
        self.assertCorrect("overrun", 1001, 1000)

    def test_a_stale_pointer_faults_in_the_next_launch(self):
        for route in "argument", "table":
            fault = self.fault("stale_pointer", route)
            self.assertEqual((fault["verdict"], life(fault)),
                             ("use-after-free", ("allocates", "frees")))

    def test_work_before_a_free_keeps_its_memory(self):
        self.assertCorrect("free_while_in_use")

    def test_a_capture_survives(self):
        self.assertCorrect("in_a_graph")

    def test_a_pool_that_can_be_exported_is_left_alone(self):
        for handle_types, guarded in (0, "True"), (1, "False"):
            said = self.play("from_a_pool", handle_types).said
            self.assertEqual((said["guarded"], said["used"]), (guarded, str(1 << 20)))

    def test_pools_are_guarded_only_on_request(self):
        self.assertEqual(self.play("hold", 3, FAULTLINE_GUARD_POOLS="off").said["guarded"], "0")

    def test_the_budget_comes_from_free_memory(self):
        self.assertCorrect("hold", 3000)
        self.assertEqual(self.played.said["guarded"], "3000")
        self.assertIn("guarded 3000 of 3000 allocations (100%)", self.text("report"))

    def test_a_budget_that_runs_out_is_said_once(self):
        run = self.play("hold", 8, FAULTLINE_GUARD_BUDGET="4M")
        self.assertIn("budget ran out", self.only(run.messages))
        self.assertIn("guarded 2 of 8 allocations (25%)", self.text("report"))


class LongLoops(DeepCase):
    program = "guarded_pools.py"

    def test_most_of_their_frees_stay_mapped_and_the_summary_says_so(self):
        self.assertCorrect("long_loop", "none", 9000)
        self.assertLess(int(self.played.said["maps"]), 8300)
        self.assertRegex(self.only(self.played.events("deep"))["unchecked"],
                         r"stale pointers to 80\d .*--guard-unmap=1")

    def test_a_late_overrun_is_still_found(self):
        self.assertEqual(self.play("long_loop", "near", 8200).findings, ["guard-overrun"])
        fault = self.fault("long_loop", "far", 8200)
        self.assertEqual((fault["verdict"], life(fault)[0]),
                         ("out-of-bounds", "allocates in a loop"))

    def assertStale(self, bug, step, frees, **variables):
        fault = self.fault("long_loop", bug, step, **variables)
        self.assertEqual((fault["verdict"], life(fault)),
                         ("use-after-free", ("allocates in a loop", frees)))

    def test_a_stale_pointer_faults_if_it_is_early_sampled_or_from_a_rare_line(self):
        self.assertStale("stale", 8191, "frees in a loop")
        self.assertStale("stale", 127 * 65, "frees in a loop")
        self.assertStale("rare", 8200, "frees once")

    def test_any_other_needs_the_option(self):
        self.assertCorrect("long_loop", "stale", 8200)
        self.assertStale("stale", 8200, "frees in a loop", FAULTLINE_GUARD_UNMAP=1)


class ByHand(marks.Case):
    program = "guarded_tensors.py"

    def play(self, *words, **variables):
        return super().play(*words, FAULTLINE_DEEP="on", **variables)


class Tensors(ByHand):
    def test_an_overrun_faults_though_the_script_assigns_the_allocators_variable(self):
        fault = self.fault("overrun")
        self.assertEqual((fault["verdict"], life(fault["block"]), fault["block"]["allocator"]),
                         ("out-of-bounds", ("allocates", None), "pytorch"))

    def test_an_unknown_release_runs_unguarded_and_is_said_to(self):
        run = self.play("overrun", 0)
        self.assertEqual((run.events("fault"), run.events("deep")[0]["cached"]), ([], 1))
        self.assertIn("does not know this PyTorch", self.only(run.messages))

    def test_a_free_keeps_its_line_even_if_a_capture_delays_it(self):
        for where in "eager", "capture":
            fault = self.fault("stale_pointer", where)
            self.assertEqual((fault["verdict"], life(fault["block"])),
                             ("use-after-free", ("allocates", "frees")))

    def test_only_a_missing_record_stream_is_a_race(self):
        race = self.only(self.play("side_stream", "forgets").events("finding"), "finding")
        self.assertEqual((race["finding"], mark(race["at"])), ("stream-race", "races"))
        self.assertCorrect("side_stream", "records")

    def test_a_destroyed_stream_is_not_used(self):
        self.assertCorrect("outlives_its_stream")
        self.assertEqual(self.played.said, {"events": "0", "unmaps": "1"})

    def test_captures_and_private_pools_stay_with_pytorch_and_count_as_unguarded(self):
        self.assertCorrect("pools")
        self.assertEqual(self.played.said["extents"], str([2 << 20, 2 << 20, 1024]))
        self.assertEqual(self.report()["guard"]["cached"], 2)

    def test_a_tensor_past_the_budget_comes_from_the_cache(self):
        run = self.play("overrun", FAULTLINE_GUARD_BUDGET="1K")
        self.assertEqual((run.events("fault"), run.events("deep")[0]["cached"]), ([], 1))

    def test_the_first_tensor_gives_its_thread_a_context(self):
        self.assertEqual(self.play("without_a_context").said, {"extent": "1024"})

    def test_the_drivers_own_allocations_keep_their_alignment(self):
        self.assertEqual(self.play("alignments").said["offsets"], "[0, 0, 16]")


class RedZones(ByHand):
    def test_a_write_past_managed_or_pinned_memory_is_found(self):
        for kind in "managed", "pinned":
            for ending in "free", "exit", "reset":
                with self.subTest(kind=kind, ending=ending):
                    run = self.play("unmappable", kind, 4096, ending)
                    found = self.only(run.events("finding"), "finding")
                    self.assertEqual((found["finding"], mark(found["allocated_at"]),
                                      mark(found["kernel"]["launched_at"]), run.events("deep")),
                                     ("guard-overrun", "allocates", "writes", []))

    def test_a_correct_program_sees_its_own_size_and_is_not_called_fully_guarded(self):
        for kind in "managed", "pinned":
            self.assertCorrect("unmappable", kind, 4095, "free")
            self.assertEqual(self.played.said["extent"], "4096")
            self.assertIn("guarded 1 of 2 allocations (50%)", self.text("report"))

    def test_plain_guard_mode_counts_what_it_does_not_serve(self):
        self.played = self.layered(*self.command("unmappable", "managed", 0, "free"),
                                   FAULTLINE_GUARD="on")
        counts = self.report()["guard"]
        self.assertEqual((counts["total"], counts["guarded"], counts["other"]), (2, 1, 1))


class RedZonesOnLevelZero(marks.ZeCase):
    program, variables = "ze_driver.py", {"FAULTLINE_DEEP": "on"}

    def test_only_a_write_past_host_or_shared_memory_is_found(self):
        for kind in "host", "shared":
            self.assertEqual(self.play("fill_unmappable", kind, 4097).findings, ["guard-overrun"])
            self.assertCorrect("fill_unmappable", kind, 4096)
            summary = self.only(self.played.events("deep"))
            self.assertEqual((summary["red_zones"], summary["next_step"]),
                             (1, "faultline run --deep --guard-align=1"))


class Sharing(ByHand):
    def test_another_process_reads_and_writes_a_guarded_block(self):
        self.assertCorrect("export")
        self.assertEqual(self.played.said, {"own": "201", "unmaps": "1", "value": "42"})

    def test_a_damaged_or_stale_handle_is_refused(self):
        for change in "secret", "freed":
            self.assertEqual(self.play("export", change).said["error"], "400")


class Summary(ByHand):
    def said(self, **variables):
        return self.preloaded(*self.command("unmappable", "pinned", 0, "free"), FAULTLINE_DEEP="on",
                              **variables).stderr.splitlines()

    def test_a_clean_run_ends_with_two_lines(self):
        checked, unchecked = self.said()
        self.assertRegex(checked, r"found nothing.* 1 of 2 allocations.*stream.*host")
        self.assertRegex(unchecked, r"1 in pinned.*padding.*faultline run --sanitizer=memcheck")
        self.assertNotRegex(checked + unchecked, "PyTorch|CuPy|JAX|SYCL|Intel")

    def test_it_follows_the_log_and_is_said_by_one_rank(self):
        self.assertEqual(self.said(FAULTLINE_LOG="off"), [])
        self.assertEqual([len(self.said(RANK=rank)) for rank in range(2)], [2, 0])
        entry = self.only(harness.json_lines("\n".join(self.said(FAULTLINE_LOG_FORMAT="json"))))
        self.assertEqual((entry["event"], entry["guarded"], entry["red_zones"]), ("deep", 1, 1))

    def test_a_check_that_was_turned_off_is_not_claimed(self):
        self.assertNotIn("host", self.said(FAULTLINE_HOST_RACES="no")[0])
        self.assertIn("overruns", self.said(FAULTLINE_GUARD="no")[1])

    def test_an_overridden_variable_is_named_only_if_its_reader_is_loaded(self):
        library = self.folder / "xla_cuda_plugin.so"
        library.write_bytes((harness.BUILD / "tests/sim/torch/.libs/libc10.so").read_bytes())
        for preload, is_named in (harness.LAYER, False), (f"{harness.LAYER}:{library}", True):
            unchecked = self.said(XLA_PYTHON_CLIENT_ALLOCATOR="bfc", LD_PRELOAD=preload)[1]
            self.assertEqual("XLA_PYTHON_CLIENT_ALLOCATOR" in unchecked, is_named)


class Races(DeepCase):
    program = "races.py"

    def test_a_race_is_a_finding_and_the_program_goes_on(self):
        run = self.play("handed_over", "none")
        self.assertEqual((run.findings, run.events("fault")), (["stream-race"], []))

    def test_races_never_make_an_allocation_wait(self):
        run = self.layered(*self.command("beside_an_endless_kernel"))
        self.assertEqual((run.status, run.findings), (-9, ["stream-race"]))

    def test_an_ordered_free_is_correct(self):
        for order in "follows", "through a third", "host waits":
            self.assertCorrect("handed_over", order)


harness.main()
