"""What faultline_query, faultline_free and faultline_tag say as ranges come and go.

The checks are in the scenarios. test_routes.py has the fields of each kind.
"""
import harness
from scenarios import OnCuda, OnZe


class Api:
    def test_a_range_holds_exactly_the_bytes_that_were_asked_for(self):
        self.assertPasses("query_bounds")

    def test_a_query_fills_what_fits_and_zeros_the_rest(self):
        self.assertPasses("query_sizes")

    def test_a_query_calls_no_driver(self):
        self.assertPasses(f"{self.vendor}_query_alone")

    def test_free_takes_only_the_start_of_an_allocation(self):
        self.assertPasses("free_through_the_api")

    def test_free_picks_the_function_for_each_kind(self):
        self.assertPasses(f"{self.vendor}_free_each_kind_through_the_api")

    def test_a_tag_is_a_copy_that_ends_with_its_range(self):
        self.assertPasses("tags")

    def test_a_failed_call_changes_nothing(self):
        self.assertPasses("failed_calls")

    def test_a_terabyte_reservation_holds_mappings(self):
        self.assertPasses("terabyte_reservation")

    def test_one_handle_can_be_mapped_twice(self):
        self.assertPasses("map_one_handle_twice")

    def test_a_new_block_retires_those_whose_free_was_missed(self):
        run = self.play("missed_free")
        self.assertEqual(run.findings, [])
        fault = self.fault(run, "use-after-free")
        self.assertAt(fault["allocated_at"], "is lost")
        self.assertEqual(fault["freed_at"], [])


class Cuda(Api, OnCuda):
    def test_the_end_of_a_context_takes_its_plain_and_pinned_memory(self):
        for how, call in [("destroy", "cuCtxDestroy"), ("reset", "cuDevicePrimaryCtxReset"),
                          ("release", "cuDevicePrimaryCtxRelease")]:
            with self.subTest(how):
                fault = self.fault(self.play(f"cuda_end_a_context {how}"), "use-after-free")
                self.assertLife(fault)
                self.assertEqual(fault["range"]["freed_by"], call)

    def test_a_primary_context_lives_until_its_last_release(self):
        self.assertPasses("cuda_release_one_of_two_references")

    def test_captured_memory_belongs_to_the_graph_and_the_capture_survives(self):
        self.assertPasses("cuda_capture")

    def test_a_graph_nodes_memory_can_be_freed_after_each_replay(self):
        self.assertPasses("cuda_graph_node")

    def test_ipc_memory_lives_until_its_last_close(self):
        run = self.play("cuda_open_ipc_twice")
        self.assertEqual(run.findings, [])
        self.assertAt(self.fault(run, "use-after-free")["freed_at"], "frees")

    def test_repeated_pool_imports_are_counted(self):
        self.assertPasses("cuda_import_from_a_pool_twice")


class Ze(Api, OnZe):
    def test_memory_outlives_its_context(self):
        self.assertPasses("ze_outlive_a_context")

    def test_a_call_that_only_counts_devices_has_no_array_to_read(self):
        self.assertPasses("ze_count_devices")

    def test_one_release_ends_a_repeated_import(self):
        self.assertPasses("ze_import_twice")

    def test_fills_copies_and_advice_work_on_a_mapping(self):
        self.assertPasses("ze_use_a_mapping")


@harness.needs_ze
class BothPlatforms(OnCuda):
    def test_host_memory_can_be_registered_with_both(self):
        self.assertPasses("register_with_both")

    def test_registering_the_others_host_memory_leaves_its_owner(self):
        self.assertPasses("register_the_others_host_memory")


if __name__ == "__main__":
    harness.main()
