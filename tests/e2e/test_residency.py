"""Level Zero memory becomes resident where it is needed, and nowhere else."""
import harness
from scenarios import OnZe


class Residency(OnZe):
    def test_each_mode_reaches_its_kinds_and_device_memory_never_a_peer(self):
        for mode, masks in (None, (0b11, 0, 0)), ("all", (0b11, 0b10, 0b01)), ("off", (0, 0, 0)):
            with self.subTest(mode):
                said = self.assertPasses("ze_residency_of_each_kind", FAULTLINE_RESIDENCY=mode)
                self.assertEqual((said["host"], said["device"], said["shared"]), masks)

    def test_a_new_device_catches_up_once_on_its_contexts_live_host_memory(self):
        for how in "queue", "list", "immediate-list":
            for mode in "host", "all":
                with self.subTest(how, mode=mode):
                    self.assertPasses(f"ze_catch_up {how}", FAULTLINE_RESIDENCY=mode)

    def test_a_new_queue_does_not_wait_for_another_threads_blocking_free(self):
        self.assertPasses("ze_catch_up_during_a_blocking_free")

    def test_a_default_context_is_covered(self):
        self.assertPasses("ze_default_context")

    def test_only_the_tiles_in_use_are_covered(self):
        self.assertPasses("ze_one_tile")

    def test_a_new_context_inherits_no_devices(self):
        self.assertPasses("ze_reuse_a_context_handle")

    def test_a_failure_is_logged_and_the_allocation_succeeds(self):
        run = self.play("ze_residency_fails")
        finding = self.finding(run, "residency-failed")
        self.assertEqual(finding["result"], self.out_of_memory)
        self.assertAt(finding["at"], "allocates")
        self.assertIn("residency-failed", self.fault(run, "not-resident")["next_step"])

    def test_all_cures_a_pointer_hidden_in_a_struct(self):
        self.assertPasses("ze_read_through_a_struct", FAULTLINE_RESIDENCY="all")


if __name__ == "__main__":
    harness.main()
