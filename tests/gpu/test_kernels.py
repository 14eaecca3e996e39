"""A report names the kernel, its line, the argument and the line that launched it."""
from blame import BLOCKING, EXACT, BlameCase, Culprit, candidates, outline, places, sites
from harness import asserts

SMALL_DUMP = ("skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,"
              "skip_local_memory,skip_constbank_memory,skip_abort")


class OneOf200(BlameCase):
    def fault(self, row, **variables):
        return self.fault_of(self.script("triton", "one_of_200.py", row),
                             Culprit("one_of_200.py", "route_kernel", "routing.py"), **variables)

    def assertGood(self, fault):
        self.assertNamed(fault)
        self.assertAtItsLine(fault["kernel"])
        self.assertFewSites(fault)

    def check_default(self, row):
        fault = self.fault(row)
        if fault["result"] == 717:  # the driver keeps the PC for this error
            self.assertGood(fault)
        else:
            self.assertIn("--exact", fault["next_step"])

    def test_a_near_row_by_default(self):
        self.check_default(128000)

    def test_a_far_row_by_default(self):
        self.check_default(900000)

    def test_a_near_row_in_exact_mode(self):
        fault = self.fault(128000, **EXACT)
        self.assertGood(fault)
        self.assertExact(fault)
        self.assertTrue(fault["kernel"]["faulted_in"]["first_thread"])

    def test_a_far_row_in_exact_mode(self):
        self.assertGood(self.fault(900000, **EXACT))

    def test_a_blocking_launch_is_exact(self):
        self.assertExact(self.fault(900000, **BLOCKING))

    def test_the_user_s_core_dump_gives_the_one_launch_and_its_thread_block(self):
        fault = self.fault(128000, **EXACT, CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1,
                           CUDA_COREDUMP_GENERATION_FLAGS=SMALL_DUMP)
        self.assertExact(fault)
        self.assertAtItsLine(fault["kernel"])
        self.assertTrue(fault["kernel"]["faulted_in"]["first_thread"])
        self.assertNotEqual(fault["verdict"], "no-address")


class EmbeddingAssert(BlameCase):
    def check(self, **variables):
        fault = self.fault_of(self.script("torch", "embedding_assert.py"),
                              Culprit("embedding_assert.py", "[Ii]ndexSelect|gather"), **variables)
        self.assertNamed(fault)
        self.assertFewSites(fault)
        self.assertRegex(self.ask(self.faulted, "explain"), "(?i)assertion")
        self.assertIn("device-side assert triggered", self.faulted.read("stderr"))
        return fault

    @asserts
    def test_its_text_names_the_kernel(self):
        self.check()

    @asserts
    def test_is_still_an_assertion_in_exact_mode(self):
        self.check(**EXACT)

    @asserts
    def test_a_blocking_launch_is_exact(self):
        self.assertExact(self.check(**BLOCKING))


class Int32Offset(BlameCase):
    def check(self, **variables):
        fault = self.fault_of(self.script("triton", "int32_offset.py"),
                              Culprit("int32_offset.py", "scale_kernel", "int32_offset.py"),
                              **variables)
        self.assertEqual(fault["verdict"], "index-overflow")
        self.assertLeads(fault)
        self.assertIn(fault["kernel"]["argument"], [0, 1])
        return fault

    def test_is_an_overflow_of_an_argument(self):
        self.check()

    def test_has_its_line_in_exact_mode(self):
        self.assertAtItsLine(self.check(**EXACT)["kernel"])


class CudaCpp(BlameCase):
    def fault(self, *flags, **variables):
        return self.fault_of(self.compiled("programs/histogram.cu", "-g", *flags),
                             Culprit("histogram.cu", "histogram", "histogram.cu"), **variables)

    def test_a_wild_address_leaves_a_few_suspects(self):
        fault = self.fault("-arch=native", "-lineinfo")
        self.assertFewSites(fault)
        self.assertIn("--exact", fault["next_step"])

    def test_a_blocking_launch_is_exact(self):
        self.assertExact(self.fault("-arch=native", **BLOCKING))

    def test_inlined_code_shows_the_users_line(self):
        fault = self.fault("-arch=native", "-lineinfo", **EXACT)
        self.assertExact(fault)
        self.assertAtItsLine(fault["kernel"])
        self.assertIn("histogram<int>", fault["kernel"]["name"])

    def test_without_line_information_it_says_how_to_get_it(self):
        fault = self.fault("-arch=native", **EXACT)
        self.assertExact(fault)
        self.assertIsNone(fault["kernel"]["line"])
        self.assertIn("-lineinfo", self.ask(self.faulted, "explain"))

    def test_a_kernel_built_from_ptx_is_named(self):
        self.assertExact(self.fault("-gencode=arch=compute_75,code=compute_75", "-lineinfo",
                                    **EXACT))


class DriverApi(BlameCase):
    """PTX that an ordinary user's program loads by itself."""

    def kernel(self, **variables):
        fault = self.only(self.play(self.program("fault", "freed"), **variables).events("fault"),
                          "report")
        kernel = fault["kernel"]
        self.assertEqual((kernel["name"], kernel["argument"]), ("read_byte", 0))
        self.assertNamesFunction(kernel["launched_at"], "read_freed")
        return kernel

    def test_the_argument_names_the_kernel(self):
        self.kernel()

    def test_is_exact_in_exact_mode(self):
        self.assertEqual(self.kernel(**EXACT)["certainty"], "exact")


class TwoStreams(BlameCase):
    def check(self, **variables):
        fault = self.fault_of(
            self.compiled("programs/two_streams.cu", "-g", "-arch=native", "-lineinfo"),
            Culprit("two_streams.cu", "accumulate", "two_streams.cu"), **variables)
        self.assertEqual(fault["verdict"], "use-after-free")
        self.assertLived(fault, "two_streams.cu")
        self.assertLeads(fault)
        self.assertEqual(fault["kernel"]["argument"], 1)
        return fault

    def test_the_argument_picks_the_launch(self):
        self.assertEqual(self.check()["kernel"]["certainty"], "likely")

    def test_has_its_line_in_exact_mode(self):
        fault = self.check(**EXACT)
        self.assertExact(fault)
        self.assertAtItsLine(fault["kernel"])


class Cublas(BlameCase):
    def check(self, **variables):
        fault = self.fault_of(self.script("torch", "cublas_freed_weight.py"),
                              Culprit("cublas_freed_weight.py", "gemm|nvjet|cutlass"), **variables)
        self.assertEqual(fault["verdict"], "use-after-free")
        self.assertLived(fault["block"], "cublas_freed_weight.py")
        self.assertLeads(fault)
        return fault

    def test_a_pointer_in_a_struct_picks_the_launch(self):
        self.check()

    def test_is_exact_in_exact_mode(self):
        self.assertExact(self.check(**EXACT))


class Cupy(BlameCase):
    def check(self, **variables):
        fault = self.fault_of(self.script("cupy", "cupy_stale_pointer.py"),
                              Culprit("cupy_stale_pointer.py", "add_bias"), **variables)
        self.assertEqual((fault["verdict"], fault["block"]), ("use-after-free", None))
        self.assertLeads(fault)
        self.assertEqual(fault["kernel"]["argument"], 1)
        return fault

    def test_the_argument_picks_the_launch_and_the_stacks_are_called_the_pools(self):
        self.check()
        self.assertRegex(self.ask(self.faulted, "explain"), r"\bpool\b")

    def test_is_exact_in_exact_mode(self):
        self.assertExact(self.check(**EXACT))


class Jax(BlameCase):
    def check(self, **variables):
        self.require("cupy")
        fault = self.fault_of(self.script("jax", "jax_freed_import.py"),
                              Culprit("jax_freed_import.py", "fusion|wrapped"), **variables)
        self.assertEqual(fault["verdict"], "use-after-free")
        self.assertLived(fault, "jax_freed_import.py")
        self.assertLeads(fault)
        return fault

    def test_the_argument_picks_the_launch(self):
        self.check()

    def test_is_exact_in_exact_mode(self):
        self.assertExact(self.check(**EXACT))


class GraphReplay(BlameCase):
    def check(self, **variables):
        fault = self.fault_of(self.script("triton", "graph_bad_index.py"),
                              Culprit("graph_bad_index.py", "route_kernel", "routing.py"),
                              **variables)
        launch = self.only([launch for launch in candidates(fault) if self.site in sites(launch)],
                           "launch from that line")
        self.assertAt(launch["captured_at"], "graph_bad_index.py", "BUG")
        self.assertAt(launch["launched_at"], "graph_bad_index.py", "replays")
        self.assertEqual(self.faulted.findings, [])
        return fault

    def test_its_kernels_are_suspects_with_their_captures(self):
        self.check()

    def test_has_its_line_in_exact_mode(self):
        fault = self.check(**EXACT)
        self.assertExact(fault)
        self.assertAtItsLine(fault["kernel"])


class CustomBackward(BlameCase):
    def check(self, **variables):
        fault = self.fault_of(self.script("triton", "custom_backward.py"),
                              Culprit("custom_backward.py", "route_kernel", "routing.py"),
                              **variables)
        for launch in candidates(fault):  # PyTorch's own too, whose thread runs no Python
            self.assertIn("custom_backward.py", dict(places(launch["launched_at"])), outline(fault))
            if self.site in sites(launch):
                self.assertAt(launch["launched_at"], "custom_backward.py", "differentiates")
        return fault

    def test_every_suspect_has_a_line_of_the_program(self):
        self.check()

    def test_has_its_line_in_exact_mode(self):
        fault = self.check(**EXACT)
        self.assertExact(fault)
        self.assertAtItsLine(fault["kernel"])

    def test_a_blocking_launch_is_exact(self):
        self.assertExact(self.check(**BLOCKING))
