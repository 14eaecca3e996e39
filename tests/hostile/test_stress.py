"""Sixteen threads on every vendor at once. `make check-stress` runs this at full size."""
import os

from hostile import PROGRAMS, VENDORS, Case, main

OPERATIONS = int(os.environ.get("FL_OPERATIONS", 100_000))
KILLS = int(os.environ.get("FL_KILLS", 30))


class Stress(Case):
    def stress(self, *scenario, **variables):
        run = self.start(PROGRAMS / "stress", *scenario, *VENDORS, **variables).wait(limit=1800)
        self.assertQuiet(run)
        self.assertEqual(run.stderr, "")
        print(run.said)
        return {name: int(number) for name, number in run.said.items()}

    def test_the_map_and_the_record_end_equal_to_the_drivers_view(self):
        counts = self.stress("agree", OPERATIONS)
        self.assertGreaterEqual(counts["operations"], OPERATIONS)
        self.assertGreater(counts["live"], 500)

    def test_so_they_do_in_guard_mode_at_the_limits_of_its_budget_and_quarantine(self):
        counts = self.stress("agree", max(OPERATIONS // 10, 50_000), FAULTLINE_GUARD="on",
                             FAULTLINE_GUARD_SIDE="start", FAULTLINE_GUARD_BUDGET="400M",
                             FAULTLINE_GUARD_QUARANTINE="2G")
        self.assertGreater(counts["guarded"], 100)

    def test_a_killed_process_leaves_a_record_of_every_call_that_returned(self):
        self.assertEqual(self.stress("kill", KILLS)["kills"], KILLS)

    def test_so_does_one_whose_history_wraps(self):
        self.assertEqual(self.stress("kill", KILLS // 3, FAULTLINE_HISTORY="64K")["kills"],
                         KILLS // 3)


if __name__ == "__main__":
    main()
