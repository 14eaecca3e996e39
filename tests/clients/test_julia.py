"""Julia's ccall on the simulated driver. Julia opens the loader with RTLD_DEEPBIND."""
import signal

import harness
from clients import FIRST_DEVICE, JULIA, SOURCES, ClientCase, driver_blocks

NEO_LINE = r"Segmentation fault from GPU at 0x[0-9a-f]+, .* aborting\.\n"


class Julia(ClientCase):
    def loop(self, **variables):
        return self.client(JULIA, "--startup-file=no", SOURCES / "julia-client.jl", **variables)

    def assertAbortedByTheDriver(self, run):
        self.assertStatus(run, -signal.SIGABRT)
        self.assertRegex(run.stderr, NEO_LINE)
        self.assertRegex(run.stdout, NEO_LINE)

    def test_the_host_loop_faults_without_the_layer(self):
        self.assertAbortedByTheDriver(self.loop(layer=False))

    def test_the_host_loop_passes_with_each_block_resident_and_tracked_once(self):
        run = self.loop()
        self.assertQuiet(run)
        self.assertEqual(run.stdout, "4000 rounds\n")
        self.assertEqual([block.tiles for block in driver_blocks(run)], [FIRST_DEVICE] * 4000)
        self.assertTrackedOnce(run)

    def test_the_drivers_fault_line_is_explained_before_the_abort(self):
        run = self.loop(FAULTLINE_RESIDENCY="off")
        self.assertAbortedByTheDriver(run)
        faults = [(fault["verdict"], int(fault["address"], 16)) for fault in run.events("fault")]
        self.assertEqual(faults, [("not-resident", driver_blocks(run)[0].base)])


if __name__ == "__main__":
    harness.main()
