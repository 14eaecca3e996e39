"""Work on two streams that touches the same memory needs a wait between them, if either writes."""
import itertools

import harness
import marks
from marks import mark

RACES = {"FAULTLINE_RACES": "on"}
WRITERS = ["fills", "copies in", "write_byte"]
READERS = ["reads", "reads in a struct", "copies out"]


class Checks:
    def race(self, *words):
        finding = self.only(self.play(*words, **RACES).events("finding"), "finding")
        self.assertEqual((finding["finding"], finding["certain"]), ("missing-wait", True))
        return finding

    def assertRace(self, *words):
        race = self.race(*words)
        self.assertEqual([mark(race["kernel"]["launched_at"]), mark(race["at"])],
                         ["earlier", "later"])
        return race


class Cuda(Checks, marks.Case):
    program = "conflicts.py"

    def test_the_report_has_both_lines_the_memory_and_the_wait(self):
        race = self.assertRace("pair", "write_byte", "copies out")
        self.assertEqual([race["kernel"]["stream"], race["stream"]],
                         self.played.said["streams"].split())
        self.assertEqual((race["kernel"]["name"], race["later"]["type"]), ("write_byte", "copy"))
        self.assertRegex(self.text("report"), ".*".join(
            [*map(self.place, ["later", "earlier", "allocates"]), "cudaStreamWaitEvent"]))

    def test_a_read_and_a_write_race_in_either_order(self):
        for writer, reader in zip(WRITERS + WRITERS[::-1], 2 * READERS):
            with self.subTest(writer=writer, reader=reader):
                first = self.assertRace("pair", writer, reader)
                second = self.assertRace("pair", reader, writer)
                self.assertEqual({first["kernel_access"], second["later_access"]}, {"write"})
                self.assertNotIn("write", [first["later_access"], second["kernel_access"]])

    def test_two_writes_race(self):
        self.assertRace("pair", "fills", "copies in")
        self.assertRace("pair", "write_byte", "spin_then_write")

    def test_a_wait_mends_it(self):
        for kinds in zip(WRITERS, READERS[::-1]):
            self.assertCorrect("pair", *kinds, "follows", "10", **RACES)

    def test_readers_never_race(self):
        for kinds in itertools.combinations_with_replacement(READERS, 2):
            self.assertCorrect("pair", *kinds, "none", "10", **RACES)

    def test_what_only_looks_like_a_race_is_none(self):
        for words in (["halves"], ["start_and_offset"], ["end_pointer"], ["in_place_then_not"],
                      ["signal_to_a_kernel"], ["plain_copy_from_pageable_memory"],
                      ["refused_launch"], ["library_setup"], ["pair", "write_byte", "write_byte"],
                      ["replayed", "fills", "replays"], ["tensors", "neighbour"]):
            with self.subTest(words):
                self.assertCorrect(*words, **RACES)

    def test_work_in_the_call_that_begins_a_capture_is_the_library_s_own(self):
        self.assertCorrect("seeded_before_a_capture", "one call", **RACES)
        self.race("seeded_before_a_capture", "two calls")

    def test_a_word_that_has_held_junk_or_lies_among_it_is_dead(self):
        self.assertCorrect("dead_word", "junk before", **RACES)
        self.assertCorrect("dead_word", "junk beside", **RACES)
        self.race("dead_word", "no junk")
        self.race("dead_word", "new output")
        self.race("junk_in_another_struct")
        self.assertCorrect("junk_far_away", "alone", **RACES)
        self.race("junk_far_away", "in a row")

    def test_the_race_still_has_its_wrong_result(self):
        self.race("stale_result")
        self.assertEqual(self.played.said["seen"], "1")

    def test_a_kernel_is_known_as_a_writer_from_its_earlier_launches(self):
        self.race("learnt_long_before")

    def test_a_second_streams_first_work_races_with_a_long_run_on_the_first(self):
        for rounds in "20", "1500":
            race = self.race("first_work_after_a_long_run", rounds)
            self.assertEqual([mark(race["kernel"]["launched_at"]), mark(race["at"])],
                             ["the long run", "the first work"])
            self.assertIn("record_stream", race["advice"])

    def test_a_well_known_launch_that_races_is_reported_at_its_call(self):
        for words in ["fills", "reads"], ["reads", "fills"], ["fills", "reads", "12"]:
            with self.subTest(words):
                run = self.layered(*self.command("known_site_races_at_last", *words), **RACES)
                self.assertStatus(run, -9)
                self.assertEqual(run.findings, ["missing-wait"])

    def test_a_well_known_launch_is_sampled_again_when_it_works_in_place(self):
        self.race("in_place_at_last")

    def test_a_refused_launch_is_no_use_on_a_busy_stream_either(self):
        self.assertCorrect("refused_after_other_work", **RACES)

    def test_later_reads_do_not_hide_the_write(self):
        race = self.race("many_readers_after_the_write")
        self.assertEqual(mark(race["kernel"]["launched_at"]), "the write")

    def test_one_bug_is_one_finding_however_often_the_loop_runs(self):
        race = self.race("one_wait_for_many")
        self.assertEqual([mark(race["kernel"]["launched_at"]), mark(race["at"])],
                         ["first fill", "first read"])
        self.assertRace("pair", "write_byte", "reads", "none", "50")
        self.assertGreaterEqual(self.only(self.report()["findings"])["occurrences"], 50)

    def test_two_bugs_are_two(self):
        self.assertEqual([mark(race["at"]) for race in
                          self.play("two_bugs", **RACES).events("finding")], ["one bug", "another"])

    def test_a_replay_does_what_its_nodes_do(self):
        for kinds in ("fills", "reads"), ("write_byte", "reads"), ("reads", "fills"):
            with self.subTest(kinds):
                self.assertEqual(mark(self.race("replayed", *kinds)["kernel"]["launched_at"]),
                                 "replays")
                self.assertCorrect("replayed", *kinds, "follows", **RACES)
        self.assertCorrect("replayed", "reads", "reads", **RACES)

    def test_a_tensor_has_its_line_and_the_wait_is_in_pytorchs_words(self):
        race = self.race("tensors", "same")
        self.assertEqual(mark(race["block"]["allocated_at"]), "the tensor")
        self.assertIn("wait_stream", race["advice"])
        self.assertIn("record_stream", self.race("tensors", "reused")["advice"])

    def test_it_is_off_by_default(self):
        self.assertCorrect("pair", "fills", "reads")


class LevelZero(Checks, marks.ZeCase):
    program = "ze_conflicts.py"

    def test_immediate_lists_need_an_event_a_barrier_or_the_hosts_wait(self):
        for kind in "in order", "unordered", "one list":
            with self.subTest(kind):
                self.assertIn("event", self.assertRace("lists", kind, "none")["advice"])
                for order in "event", "barrier", "host":
                    self.assertCorrect("lists", kind, order, **RACES)

    def test_regular_lists_on_two_queues_need_an_event(self):
        self.assertRace("queues", "none")
        self.assertCorrect("queues", "event", **RACES)
        self.assertCorrect("queues", "event after many", **RACES)

    def test_a_kernel_races_with_a_reader_only_if_it_writes(self):
        self.assertRace("kernel", "write_words")
        self.assertCorrect("kernel", "read_words", **RACES)

    def test_samples_are_not_looked_for_in_an_unloaded_drivers_memory(self):
        self.assertCorrect("unloaded", **RACES)


harness.main()
