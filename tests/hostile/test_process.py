"""The process forks, execs, unloads its driver or is short of stack, and the layer follows."""
import signal
import unittest

from hostile import (ALLOCATE, DRIVERS, EMULATOR, FREE, PROCESS, Case, calls, for_each_vendor, main,
                     native, sizes)

KILLED = -signal.SIGKILL


@native
class WithoutGpu(Case):
    def test_a_shell_and_its_children_leave_no_trace_even_with_bad_settings(self):
        run = self.preloaded("sh", "-c", "echo one | cat; (exec env true); ls /proc/$$/task",
                             FAULTLINE_LOG="trace", FAULTLINE_HISTORY="much", FAULTLINE_WHAT="1")
        self.assertEqual((run.status, run.stdout, run.stderr), (0, f"one\n{run.pid}\n", ""))
        self.assertEqual(list(run.tmp.iterdir()), [])

    def test_no_driver_is_loaded(self):
        maps = self.preloaded("cat", "/proc/self/maps").stdout
        self.assertIn("libfaultline", maps)
        self.assertNotRegex(maps, "libcuda|libze")


class Children(Case):
    def check_parent_is_left_alone(self, vendor, how):
        run = self.preloaded(PROCESS, "child", vendor, how)
        self.assertEqual((run.status, run.stderr), (KILLED, ""), run)
        self.assertIn(f".{run.pid}.", self.only(run.records, "record").name)
        self.assertLive(run, run.said["kept"], 1000)

        run = self.traced(PROCESS, "child", vendor, how)
        own = [entry for entry in run.log if entry["pid"] == run.pid]
        self.assertEqual([(entry["call"], entry["size"]) for entry in own if "Mem" in
                          entry.get("call", "")],
                         [(ALLOCATE[vendor], 1000), (ALLOCATE[vendor], 2000), (FREE[vendor], 2000)])
        self.assertNotIn("exit", [entry["event"] for entry in own])
        self.assertEqual(run.findings, [])

    @for_each_vendor
    def test_a_forked_child_leaves_its_parent_alone(self, vendor):
        self.check_parent_is_left_alone(vendor, "fork")

    @unittest.skipIf(EMULATOR, "the emulator ignores MADV_WIPEONFORK")
    @for_each_vendor
    def test_so_does_a_cloned_child_although_no_fork_handler_runs(self, vendor):
        self.check_parent_is_left_alone(vendor, "clone")

    @for_each_vendor
    def test_so_does_a_cloned_child_that_only_exits(self, vendor):
        self.check_parent_is_left_alone(vendor, "clone-and-exit")

    @native
    @for_each_vendor
    def test_so_does_a_child_that_shares_its_memory_and_execs(self, vendor):
        self.check_parent_is_left_alone(vendor, "vfork-and-exec")

    @unittest.skipIf(EMULATOR, "too slow under the emulator")
    @for_each_vendor
    def test_a_fork_amid_other_threads_calls_inherits_no_lock(self, vendor):
        run = self.layered(PROCESS, "fork-while-busy", vendor)
        self.assertQuiet(run)
        self.assertEqual(len(run.records), 31)


class Ends(Case):
    @for_each_vendor
    def test_frees_from_atexit_and_destructors_are_tracked(self, vendor):
        run = self.same(PROCESS, "late-frees", vendor)
        self.assertEqual(sizes(run, FREE[vendor]), [1000, 2000])
        self.assertQuiet(run)

    @for_each_vendor
    def test_late_frees_leave_no_record_behind(self, vendor):
        run = self.preloaded(PROCESS, "late-frees", vendor)
        self.assertEqual((run.status, run.stderr, run.records), (0, "", []))

    @for_each_vendor
    def test_the_process_can_exit_while_threads_make_calls(self, vendor):
        run = self.preloaded(PROCESS, "exit-while-busy", vendor)
        self.assertEqual((run.status, run.stderr, run.records), (0, "", []))

    @native
    @for_each_vendor
    def test_an_exec_leaves_neither_a_record_nor_a_descriptor(self, vendor):
        command = PROCESS, "exec", vendor, "ls", "/proc/self/fd"
        run = self.preloaded(*command)
        self.assertEqual((run.status, run.stdout, run.records), (0, self.bare(*command).stdout, []))

    @native
    @for_each_vendor
    def test_the_program_after_an_exec_gets_a_record_of_its_own(self, vendor):
        run = self.layered(PROCESS, "exec", vendor, PROCESS, "work", vendor)
        self.assertQuiet(run)
        self.assertEqual(len(run.records), 2)

    @for_each_vendor
    def test_a_failed_exec_keeps_its_errno_and_the_record(self, vendor):
        run = self.preloaded(PROCESS, "exec", vendor, "./missing")
        self.assertEqual(run.stderr, "execvp: No such file or directory\n")
        self.assertLive(run, run.said["kept"], 1000)


class Surroundings(Case):
    def check_record_still_grows(self, *scenario):
        run = self.layered(PROCESS, *scenario, FAULTLINE_DIR="records", FAULTLINE_LOG_FILE="log.0")
        self.assertQuiet(run)
        self.assertLive(run, run.said["last"], 5000)
        self.assertEqual(run.log[-1]["event"], "exit")
        return run

    @for_each_vendor
    def test_the_program_can_close_every_descriptor_and_reuse_the_numbers(self, vendor):
        run = self.check_record_still_grows("close-descriptors", vendor)
        self.assertEqual(run.read("mine"), "")

    @for_each_vendor
    def test_relative_paths_keep_their_meaning_after_a_change_of_folder(self, vendor):
        run = self.check_record_still_grows("change-folder", vendor)
        self.assertEqual(list((run.folder / "elsewhere").iterdir()), [])

    @for_each_vendor
    def test_a_driver_that_was_loaded_rtld_local_is_found(self, vendor):
        run = self.same(PROCESS, "work", vendor)
        self.assertEqual(sizes(run, ALLOCATE[vendor]), [4 << 20])
        self.assertQuiet(run)

    @for_each_vendor
    def test_a_driver_can_be_unloaded_and_loaded_elsewhere(self, vendor):
        run = self.same(PROCESS, "reload", vendor, DRIVERS[vendor],
                        {"cuda": "cuDeviceGetCount", "ze": "zeEventCreate"}[vendor])
        self.assertEqual(sizes(run, ALLOCATE[vendor]), list(range(1000, 13000, 1000)))
        self.assertQuiet(run)


class Stacks(Case):
    def check_everything_works(self, *scenario):
        run = self.traced(PROCESS, *scenario, "double-free", "fault")
        self.assertEqual(run.status, self.bare(PROCESS, *scenario, "double-free", "fault").status)
        self.assertEqual(run.findings, ["double-free"])
        self.assertExplained(run)
        answer = self.only(self.explain(run, calls(run, FREE[scenario[1]])[-1]["address"]))
        return [frame["function"] for frame in answer["allocated_at"]]

    @for_each_vendor
    def test_a_stack_leads_from_the_plugin_to_main(self, vendor):
        self.assertEqual(self.check_everything_works("work", vendor)[:3],
                         ["allocate", "work", "main"])

    @for_each_vendor
    def test_a_thread_with_a_small_stack_gets_its_reports(self, vendor):
        self.assertEqual(self.check_everything_works("small-stack", vendor)[:2],
                         ["allocate", "work"])

    @for_each_vendor
    def test_so_does_a_coroutine(self, vendor):
        self.assertEqual(self.check_everything_works("coroutine", vendor)[:2], ["allocate", "work"])

    @for_each_vendor
    def test_a_hook_is_no_cancellation_point(self, vendor):
        self.assertEqual(self.same(PROCESS, "cancelled", vendor).said,
                         {"finished": "1", "cancelled": "1"})


class InGuardMode:
    def start(self, *command, **variables):
        return super().start(*command, FAULTLINE_GUARD="on", **variables)


class GuardedEnds(InGuardMode, Ends):
    pass


class GuardedSurroundings(InGuardMode, Surroundings):
    pass


class GuardedStacks(InGuardMode, Stacks):
    pass


if __name__ == "__main__":
    main()
