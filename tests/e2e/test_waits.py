"""The suspects are exactly the launches that may have been running on the device."""
import time

import harness
import marks


class Suspects(marks.Case):
    program = "waits.py"

    def check(self, running, *words):
        self.assertCountEqual(marks.suspected(self.fault(*words)), ["BUG"] + running * ["running"])

    def test_a_stream_wait_covers_that_stream_so_far(self):
        self.check(2, "stream_wait", "cuStreamSynchronize")

    def test_a_successful_stream_query_is_a_wait(self):
        self.check(2, "stream_wait", "cuStreamQuery")

    def test_a_context_wait_covers_every_stream(self):
        self.check(0, "context_wait")

    def test_an_event_covers_its_stream_up_to_its_record(self):
        self.check(2, "event_wait", "cuEventSynchronize")

    def test_a_successful_event_query_is_a_wait(self):
        self.check(2, "event_wait", "cuEventQuery")

    def test_an_event_stands_for_its_latest_record(self):
        self.check(1, "event_recorded_again")

    def test_an_event_that_was_never_recorded_covers_nothing(self):
        self.check(1, "event_never_recorded")

    def test_a_query_that_is_not_ready_covers_nothing(self):
        self.check(1, "not_ready")

    def test_a_wait_reaches_through_a_chain_of_events(self):
        self.check(2, "chain_of_events")

    def test_a_stream_follows_the_record_of_that_moment(self):
        self.check(1, "event_recorded_again_after_it_was_followed")

    def test_a_stream_that_waits_for_another_finishes_nothing(self):
        self.check(1, "only_a_stream_waits")

    def test_the_legacy_stream_covers_only_blocking_streams(self):
        self.check(1, "legacy_wait")

    def test_a_blocking_stream_covers_earlier_legacy_work(self):
        self.check(1, "blocking_stream_wait")

    def test_a_non_blocking_stream_does_not_cover_the_legacy_one(self):
        self.check(1, "non_blocking_stream_wait")

    def test_each_thread_has_its_own_default_stream(self):
        self.check(1, "per_thread_streams")

    def test_a_copy_to_the_host_covers_its_stream(self):
        self.check(1, "copy_to_the_host")

    def test_the_work_of_a_destroyed_stream_goes_on(self):
        self.check(1, "destroyed_stream")

    def test_a_plain_free_waits(self):
        self.check(0, "plain_free")

    def test_a_free_of_pool_memory_does_not_wait(self):
        self.check(1, "pool_free")

    def test_work_on_another_device_is_no_suspect(self):
        self.check(0, "work_on_another_device")

    def test_a_wait_on_another_device_covers_nothing_here(self):
        self.check(1, "wait_on_another_device")

    def test_a_wait_reaches_across_devices_through_an_event(self):
        self.check(1, "event_across_devices")

    def test_a_stream_is_covered_whichever_device_is_current(self):
        self.check(0, "stream_of_another_device")

    def test_an_event_of_a_context_covers_all_of_its_streams_so_far(self):
        self.check(1, "event_of_a_context")

    def test_captured_and_refused_launches_never_ran(self):
        self.check(0, "never_submitted")


class NoWrongLine(marks.Case):
    """In exact mode with no warp in the dump, so only the order of work tells the launch."""
    program = "waits.py"

    def check(self, *words, **variables):
        fault = self.fault(*words, FAULTLINE_EXACT="on", SIM_CUDA_WARP_ENDS=1, **variables)
        self.assertCountEqual(marks.suspected(fault), ["BUG", "innocent"])
        self.assertEqual({launch["certainty"] for launch in marks.candidates(fault)}, {"likely"})

    def test_a_wait_for_an_event_that_was_never_recorded_takes_no_turn(self):
        self.check("event_that_was_never_recorded_on_a_blocking_stream")

    def test_a_green_stream_is_not_the_blocking_one_whose_handle_it_has(self):
        self.check("green_stream_with_an_old_handle")

    def test_a_new_thread_has_a_new_stream_on_every_device(self):
        self.check("threads_in_turn_on_two_devices")

    def test_an_event_that_a_graph_or_a_launch_records_loses_its_earlier_work(self):
        for how in "a graph", "a launch":
            with self.subTest(how):
                self.check("event_recorded_again_by", how)

    def test_a_replay_under_launch_blocking_may_have_returned_its_own_fault(self):
        self.check("replays_that_may_block", CUDA_LAUNCH_BLOCKING=1)

    def test_a_store_that_one_query_missed_is_not_cleared_by_a_query_of_another_stream(self):
        self.check("store_that_a_query_missed", SIM_CUDA_SLOW_DUMP=9, SIM_CUDA_LATE_SIGN_MS=500)
        self.assertEqual(self.played.said["from"], "cuCtxSynchronize")

    def test_a_launch_with_a_dead_pointer_stays_a_suspect_however_many_waits_missed_its_store(self):
        for kind in "wild", "freed":
            with self.subTest(kind):
                fault = self.fault("dead_pointer_that_two_waits_missed", kind, FAULTLINE_EXACT="on",
                                   SIM_CUDA_SLOW_DUMP=9, SIM_CUDA_LATE_SIGN_MS=500)
                self.assertEqual(marks.suspected(fault), ["BUG"])

    def test_a_child_graph_can_gain_nodes(self):
        self.check("node_added_to_a_child")

    def test_the_body_of_a_conditional_node_is_known(self):
        self.check("node_of_a_conditional_body")

    def test_nothing_is_certain_until_a_wait_that_is_not_modelled_has_been_passed(self):
        for how, certainty in ("pending", "likely"), ("passed", "exact"):
            with self.subTest(how):
                fault = self.fault("wait_for_a_value", how, FAULTLINE_EXACT="on")
                self.assertEqual((marks.suspected(fault), fault["kernel"]["certainty"]),
                                 (["BUG"], certainty))
                self.assertEqual("order-unknown" in fault["note_ids"], how == "pending")

    def test_a_script_that_is_edited_and_run_again_has_its_new_lines(self):
        fault = self.fault("script_that_is_edited_and_run_again", FAULTLINE_EXACT="on")
        self.assertEqual([frame["line"] for frame in fault["kernel"]["launched_at"]
                          if frame["file"] == "job.py"], [4])


class Hang(marks.Case):
    program = "waits.py"

    def assertShowsTheWait(self, text):
        self.assertIn("cuStreamSynchronize", text)
        self.assertRegex(text, self.place("waits for ever"))
        self.assertIn("never_end", text)
        self.assertRegex(text, self.place("hangs"))
        self.assertNotRegex(text, self.place("finished before the hang"))

    def test_report_shows_the_wait_and_the_unfinished_launch_before_and_after_a_kill(self):
        self.played = self.start(*self.command("hang")).wait_for("waiting")
        deadline = time.monotonic() + 10
        while "never_end" not in self.text("report") and time.monotonic() < deadline:
            time.sleep(0.05)
        self.assertShowsTheWait(self.text("report"))
        self.played.kill()
        self.assertShowsTheWait(self.text("report"))

    def test_a_process_that_exited_was_waiting_for_nothing(self):
        self.play("exit_without_a_wait")
        self.assertEqual(self.report()["last_seen"], [])


harness.main()
