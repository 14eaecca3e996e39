"""What a report tells of the culprit's pointers, its source, and the work that fed it."""
import harness
import marks
from marks import life, mark

MIB = 1 << 20
EXACT = {"FAULTLINE_EXACT": "on"}
CPP = """__global__ void read_at(const float *, long, float *);
__global__ void read_at(const float *__restrict__ table, /* a, b */ long row, // (
                        float out[4]) {
    out[0] = table[row];\r
}
"""
TRITON = """@triton.jit
def read_at(x_ptr, {}  # the row's (
            BLOCK: tl.constexpr = 4):
    tl.load(x_ptr + row)
"""
WRAPPER = """# Topologically Sorted Source Nodes: [other], Original ATen: [aten.mul]
def call(arg0_1, row):
    {}
    stream0 = 0
    triton_poi_fused_read_at_0.run(arg0_1, row, 0)
"""
FUSED = "# Topologically Sorted Source Nodes: [h, h_1], Original ATen: [aten.embedding, aten.add]"


class Case(marks.Case):
    program = "pointers.py"

    def source(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def declared(self, *words):
        return [(argument["name"], argument["type"])
                for argument in self.fault("far_index", *words, **EXACT)["kernel"]["arguments"]]


class Arguments(Case):
    def test_a_wild_index_lists_every_pointer_and_blames_none(self):
        kernel = self.fault("far_index")["kernel"]
        self.assertEqual([(argument["index"], argument["size"], argument["offset"],
                           mark(argument["allocated_at"])) for argument in kernel["arguments"]],
                         [(0, 16 * MIB, 512, "table"), (2, 4096, 0, "out")])
        self.assertEqual(kernel["arguments"][0]["distance"], (7 << 30) - 16 * MIB)
        self.assertEqual((kernel["argument"], kernel["faulted_in"]), (None, None))
        text = self.text("explain")
        self.assertRegex(text,
                         f"argument 0: at byte 512 of 16 MiB, from [^,]*{self.place('table')}")
        self.assertNotIn("end of argument", text)

    def test_one_of_several_launches_is_called_so(self):
        self.fault("layers")
        self.assertIn("in one of several launches", self.text("explain"))

    def test_a_free_that_followed_an_overrun_is_left_out(self):
        fault = self.fault("freed_in_order")
        self.assertEqual((fault["verdict"], life(fault["block"])),
                         ("out-of-bounds", ("allocates", None)))

    def test_a_misaligned_access_lists_only_the_misaligned(self):
        self.assertEqual(self.fault("misaligned")["kind"], "misaligned")
        text = self.text("explain")
        self.assertRegex(text, f"at byte 4 of 4 KiB.*at byte 8 of 4 KiB.*{self.place('flat')}")
        self.assertNotRegex(text, self.place("aligned"))

    def test_a_shared_overrun_has_the_dynamic_size(self):
        for how in "plain", "configured", "captured":
            with self.subTest(how):
                self.assertEqual(self.fault("shared", how)["kernel"]["dynamic_shared"], 1536)
                self.assertIn("1536 bytes of dynamic shared memory", self.text("explain"))

    def test_a_null_pointer_may_be_an_empty_tensors(self):
        self.assertIn("empty tensor", self.fault("empty")["cause"])


class Names(Case):
    def test_cpp_has_types_from_its_symbol_and_names_from_its_source(self):
        self.assertEqual(self.declared("_Z7read_atPKflPf", "t f o", self.source("a.cu", CPP), 4),
                         [("table", "float const*"), ("out", "float*")])
        (self.folder / "a.cu").unlink()
        self.assertRegex(self.text("explain"), r"a.cu:4: out\[0\] = table\[row\]; in thread"
                                               r".*argument table \(float const\*\)")

    def test_a_source_that_changed_during_the_run_is_not_quoted(self):
        kernel = self.fault("far_index", "_Z7read_atPKflPf", "t f o", self.source("a.cu", CPP), 4,
                            "edit", **EXACT)["kernel"]
        self.assertEqual((kernel["line"], kernel["line_text"], kernel["arguments"][0]["name"]),
                         (4, None, None))

    def test_tritons_names_hold_only_where_no_argument_can_be_missing_before_them(self):
        for parameters, layout, names in [
                ("row, out,", "t f o 0 0", ["x_ptr", "out"]),
                ("row, out, n,", "t f o n", ["x_ptr", "out"]),
                ("row, out, n,", "t f o n 0", ["x_ptr", "out"]),
                ("row, bias, out,", "t f o 0 0", [None, None]),
                ("row, stride,", "t f 0", [None]),
                # The last pointer may be Triton's scratch memory, with the bias left out.
                ("row, bias, out,", "t f o t 0", [None] * 3),
                ("row, bias, out,", "t f o t", [None] * 3),
                ("bias_ptr, row,", "t f 0", [None])]:
            with self.subTest(parameters=parameters, layout=layout):
                path = self.source("k.py", TRITON.format(parameters))
                self.assertEqual(self.declared("read_at", layout, path, 4),
                                 [(name, None) for name in names])

    def test_after_a_gap_ptr_in_a_name_proves_nothing_unless_torch_compile_wrote_it(self):
        for kernel, second, names in [("read_at", "bias_ptr, out", [None, None]),
                                      ("triton_poi_read_at", "out_ptr0, xnumel",
                                       ["x_ptr", "out_ptr0"])]:
            with self.subTest(kernel=kernel):
                path = self.source("k.py", TRITON.format(second + ",").replace("read_at", kernel))
                self.assertEqual(self.declared(kernel, "t o 0 0", path, 4),
                                 [(name, None) for name in names])

    def test_a_host_function_of_the_same_name_gives_no_names(self):
        path = self.source("k.py", "def read_at(a, b, c):\n    pass\n")
        self.assertEqual(self.declared("read_at", "t f o", path, 2), [(None, None)] * 2)

    def test_numba_spreads_an_array_over_several_parameters(self):
        path = self.source("k.py", "@cuda.jit\ndef read_at(address, row, out):\n    pass\n")
        symbol = "_ZN8__main__7read_atB2v1B4cw51Exx5ArrayIfLi1E1C7mutable7alignedE"
        self.assertEqual(self.declared(symbol, "t f 0 0 n n o n n", path, 3),
                         [("address", "long long"),
                          ("out", "Array<float, 1, C, mutable, aligned>")])


class Leads(Case):
    def writers(self, fault):
        return [argument["last_writer"] and (argument["last_writer"]["type"],
                                             mark(argument["last_writer"]["launched_at"]))
                for argument in fault["kernel"]["arguments"]]

    def test_a_stale_pointer_beside_an_argument_leads_to_the_tables_copy(self):
        fault = self.fault("stale_table", "copy")
        self.assertEqual((fault["rule"], self.writers(fault)),
                         ("overrun-or-stale-table", [("copy", "fills the table"), None]))
        self.assertRegex(self.text("explain"),
                         "read released memory.*a lead.*argument 0 was last written by a copy")

    def test_a_kernel_only_may_have_written_it(self):
        self.assertEqual(self.writers(self.fault("stale_table", "kernel")),
                         [("kernel", "updates the table"), None])
        self.assertIn("last given to kernel innocent", self.text("explain"))


class Words(Case):
    def compiled(self, comment):
        wrapper = self.source(f"c{'a' * 51}.py", WRAPPER.format(comment))
        kernel = self.source(f"c{'b' * 51}.py", "@triton.jit\ndef triton_poi_fused_read_at_0("
                             "in_ptr0, row):\n    tmp0 = tl.load(in_ptr0 + row)\n")
        return self.fault("compiled", wrapper, kernel, **EXACT)["kernel"]

    def test_a_compiled_kernel_has_its_line_its_operators_and_the_users_frame(self):
        kernel = self.compiled(FUSED)
        self.assertEqual((kernel["line_text"], kernel["fuses"], kernel["arguments"][0]["name"]),
                         ("tmp0 = tl.load(in_ptr0 + row)", "aten.embedding, aten.add", "in_ptr0"))
        text = self.text("explain")
        self.assertRegex(text, f"to compute h, h_1.*{self.place('calls the model')}")
        self.assertNotRegex(text, "aaaaaaaaaaaa|bbbbbbbbbbbb")

    def test_another_launchs_comment_is_not_taken(self):
        self.assertIsNone(self.compiled("pass  # other.run()")["fuses"])

    def test_neither_the_users_frames_nor_an_installed_models_are_folded(self):
        path = self.source("site-packages/models/llama.py", "def forward(k, x): k(x, 0)\n"
                           "def step(k, x): forward(k, x)\ndef train(k, x): step(k, x)\n")
        self.fault("installed_model", path)
        self.assertRegex(self.text("explain"),
                         r"forward \(models/llama.py:1\) <lambda>.* installed_model \(")

    def test_a_pointer_is_from_the_model_s_line_and_a_package_s_own_code_is_folded(self):
        path = self.source("site-packages/models/llama.py", "def forward(new): return new(512)\n"
                           "exec('def launcher(k, x): k(x, 1 << 33)')\n"
                           "def run(k, new): launcher(k, forward(new))\n")
        self.fault("installed_allocator", path)
        self.assertNotIn("launcher", self.text("explain"))
        self.assertIn("launcher (<string>:1)", self.text("explain", "--all-frames"))
        self.assertIn("from forward (models/llama.py:1) < installed_", self.text("explain"))

    def test_the_last_page_is_measured_from_the_end(self):
        self.fault("last_page")
        self.assertIn("4 KiB before the end of 30.5 MiB", self.text("explain"))


harness.main()
