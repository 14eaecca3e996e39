"""A real Open MPI job on the simulated Level Zero driver: one rank faults, the rest are killed."""
import shutil
import subprocess
import unittest

import harness

SOURCE = harness.SOURCE / "tests/e2e/mpi-job.c"
RANKS, BAD_RANK = 4, 2

# Shared memory alone, so that the job needs no network.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1",
          "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", "-n", RANKS]


def has_open_mpi():
    return shutil.which("mpirun") and shutil.which("mpicc") and b"Open" in subprocess.run(
        ["mpirun", "--version"], capture_output=True).stdout


@harness.needs_ze
@unittest.skipUnless(has_open_mpi(), "Open MPI is missing: install libopenmpi-dev")
class Job(harness.Case):
    def launch(self, *flags, label=True):
        program = self.folder / "job"
        self.assertSucceeded(self.bare("mpicc", "-g", SOURCE, "-lze_loader", "-o", program))
        job = self.bare(*MPIRUN, *["--tag-output"] * label, harness.COMMAND, "run",
                        "--dir", "records", *flags, "--", program)
        self.assertNotEqual(job.status, 0, job)
        return job

    def test_the_jobs_output_leads_to_the_rank_and_its_code(self):
        job = self.launch()
        self.assertRegex(job.stderr, rf"faultline\[rank {BAD_RANK}, pid \d+\]: GPU page fault")
        [answer] = self.explain(job, "-", stdin=job.stdout + job.stderr)
        self.assertEqual((answer["verdict"], answer["rank"]), ("use-after-free", BAD_RANK))
        self.assertIn("job", answer["allocated_at"][0]["module"])

        # The ranks that were killed left whole records, in which the same address is live.
        others = self.explain(job, "--rank", "0-1,3", answer["address"])
        self.assertEqual(sorted(other["rank"] for other in others), [0, 1, 3])
        self.assertEqual({other["range"]["base"] for other in others}, {answer["range"]["base"]})
        self.assertEqual({len(other["freed_at"]) for other in others}, {0})

    def test_the_drivers_line_alone_is_enough(self):
        job = self.launch("--log=off", label=False)
        self.assertNotIn("faultline[", job.stderr)
        [answer] = self.explain(job, "-", stdin=job.stdout + job.stderr)
        self.assertEqual(answer["rank"], BAD_RANK)

    def test_only_the_chosen_ranks_keep_a_record(self):
        job = self.launch("--ranks", f"0,{BAD_RANK}")
        self.assertEqual(len(job.records), 2)
        self.assertEqual([answer["rank"] for answer in self.explain(job)], [BAD_RANK])


if __name__ == "__main__":
    harness.main()
