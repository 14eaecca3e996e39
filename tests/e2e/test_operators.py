"""What --tensors tells of the PyTorch operator behind a fault, on a stand-in for PyTorch."""
import harness
import marks
from marks import mark

MIB = 1 << 20


def described(tensor):
    return tensor["dtype"], tensor["shape"], tensor["strides"]


def extremes(tensor):
    values = tensor["values"]
    return values and (values["least"], values["least_at"], values["greatest"],
                       values["greatest_at"])


class Case(marks.Case):
    program = "operators.py"

    def play(self, *words, **variables):
        return super().play(*words, **{"FAULTLINE_TENSORS": "on", **variables})

    def kernel(self, *words, **variables):
        return self.fault(*words, **variables)["kernel"]


class Operators(Case):
    def test_an_assertion_has_the_operator_its_tensors_and_the_bad_value(self):
        kernel = self.kernel("embedding")
        self.assertEqual((kernel["operator"], kernel["forward_at"], kernel["integers"]),
                         ("aten::embedding", None, [{"position": 2, "value": -1}]))
        self.assertEqual([(*described(tensor), extremes(tensor), mark(tensor["allocated_at"]))
                          for tensor in kernel["tensors"]],
                         [("float32", [32000, 128], [128, 1], None, "table"),
                          ("int64", [2, 64], [64, 1], (-7, [0, 5], 32001, [1, 37]), "ids")])
        argument = self.only(kernel["arguments"])
        self.assertEqual((argument["shape"], argument["dtype"], argument["values"]["greatest"]),
                         ([2, 64], "int64", 32001))
        self.assertRegex(self.text("explain"),
                         r"in aten::embedding, kernel fail_assertion.*float32\[32000, 128\].*"
                         r"int64\[2, 64\].*holding -7 to 32001;.*the greatest at \[1, 37\] "
                         r"and the integer -1 the error")

    def test_a_jobs_report_opens_with_it(self):
        for setting, name in ("on", "aten::embedding"), ("off", None):
            with self.subTest(setting):
                self.fault("embedding", FAULTLINE_TENSORS=setting)
                self.assertEqual(self.report()["first_to_fail"]["operator"], name)
                self.assertRegex(self.text("report"), r"\Afirst to fail: pid \d+, with a GPU fault "
                                 + (f"in {name} " if name else "") + r"\(blame")

    def test_views_have_their_strides_and_what_has_no_memory_is_left_out(self):
        kernel = self.kernel("views")
        self.assertEqual([(tensor["position"], *described(tensor), tensor["on_host"])
                          for tensor in kernel["tensors"]],
                         [(0, "bfloat16", [1, 2, 1, 2, 1, 3], [12, 6, 6, 3, 3, 1], False),
                          (1, "int32", [3, 4, 5], [1, 0, 12], False),
                          (2, "float32", [7], [1], True)])
        self.assertEqual(extremes(kernel["tensors"][1]), (1, [0, 0, 0], 51, [2, 0, 4]))
        self.assertRegex(self.text("explain"),
                         r"float32\[7\] on the CPU.*argument 0: int32\[3, 4, 5\] broadcast with "
                         r"strides \[1, 0, 12\], at byte 8 of")

    def test_a_long_list_is_cut_and_counted(self):
        kernel = self.kernel("many")
        self.assertEqual(len(kernel["tensors"]) + kernel["more_tensors"], 40)
        self.assertEqual([integer["value"] for integer in kernel["integers"]], [2, 3, 4, 5])
        self.assertEqual(kernel["arguments"][0]["shape"], [2])

    def test_a_pointer_that_two_views_share_has_no_shape(self):
        kernel = self.kernel("two_views")
        self.assertEqual((len(kernel["tensors"]), kernel["arguments"][0]["shape"]), (2, None))

    def test_the_operator_is_the_one_that_the_user_called(self):
        for names, reported in [(["aten::a", "aten::b", "aten::c"], "aten::a"),
                                (["mine::a", "aten::b", "aten::c"], "aten::b"),
                                (["aten::a", "mine::b"], "mine::b"),
                                (["aten::wrapper!", "aten::b"], "aten::b"),
                                (["aten::zeros!", "aten::b!"], "aten::zeros"),
                                (["aten::a", "Torch-Compiled Region: 0/0"], "aten::a"),
                                (["record_param_comms"], None),
                                (["aten::a"] + ["aten::deep"] * 100, "aten::a"),
                                (["a::" + "x" * 500], "a::" + "x" * 92)]:
            with self.subTest(names[:3]):
                self.assertEqual(self.kernel("nested", *names)["operator"], reported)

    def test_a_launch_outside_any_operator_has_none(self):
        for scenario in "after_an_operator", "beside_another_thread":
            with self.subTest(scenario):
                kernel = self.kernel(scenario, CUDA_LAUNCH_BLOCKING=1)
                self.assertEqual((kernel["name"], kernel["operator"]), ("read_at", None))

    def test_a_graphs_kernel_has_the_operator_of_its_capture_and_no_values(self):
        kernel = self.kernel("captured")
        self.assertEqual((kernel["operator"], kernel["tensors"][0]["shape"],
                          kernel["tensors"][0]["values"]), ("aten::embedding", [4], None))
        self.assertIn("no values are kept in a graph", self.text("explain"))


class Backward(Case):
    def test_a_backward_operator_has_its_forward_line(self):
        kernel = self.kernel("backward")
        self.assertEqual((kernel["operator"], kernel["backward_node"], mark(kernel["forward_at"])),
                         ("aten::_cdist_backward", "CdistBackward0", "forward"))
        self.assertRegex(self.text("explain"), f"forward call was at .*{self.place('forward')}")

    def test_a_custom_function_and_an_operator_inside_it_have_their_own_lines(self):
        for which in "inner", "outer":
            with self.subTest(which):
                self.assertEqual(mark(self.kernel("backward_of_inner", which)["forward_at"]), which)

    def test_a_node_whose_making_was_not_seen_has_no_line(self):
        for scenario in "backward_of_unannounced", "backward_of_another_thread":
            with self.subTest(scenario):
                kernel = self.kernel(scenario)
                self.assertEqual((kernel["backward_node"], kernel["forward_at"]),
                                 ("CdistBackward0", None))


class Values(Case):
    def values(self, *words, **variables):
        return self.kernel(*words, **variables)["tensors"][-1]["values"]

    def test_a_loss_leaves_its_ignored_label_out(self):
        values = self.values("loss")
        self.assertEqual((values["least"], values["least_at"], values["ignored"]), (-1, [37], -100))

    def test_they_are_taken_when_launches_block_and_in_the_slower_modes(self):
        for variables in ({"CUDA_LAUNCH_BLOCKING": 1}, {"FAULTLINE_GUARD": "on"},
                          {"FAULTLINE_RACES": "on", "FAULTLINE_HOST_RACES": "on"},
                          {"FAULTLINE_EXACT": "on"}):
            with self.subTest(variables):
                self.assertEqual(self.values("embedding", **variables)["greatest"], 32001)

    def test_they_are_taken_from_a_driver_that_tells_no_arguments(self):
        self.assertEqual(self.values("embedding", LD_LIBRARY_PATH=self.driver_without(
            "cuFuncGetParamInfo"))["greatest"], 32001)

    def test_of_many_unfinished_steps_the_one_that_faulted_is_shown(self):
        self.assertEqual(self.values("steps", 17, 40)["greatest"], 17)
        self.assertIn("in the likeliest of several calls", self.text("explain"))

    def test_later_steps_do_not_overwrite_them(self):
        self.assertEqual(self.values("steps", 1, 20, 3 * MIB // 8)["greatest"], 1)

    def test_after_a_write_a_later_copy_clears_no_launch(self):
        self.assertEqual(self.kernel("late_write")["launches"], 3)
        self.assertIn("in the likeliest of several calls", self.text("explain"))

    def test_they_are_still_taken_late_in_a_run_and_across_mappings(self):
        for settings in "", "expandable_segments:True":
            with self.subTest(settings):
                self.assertEqual(self.values("long_run", PYTORCH_CUDA_ALLOC_CONF=settings)["least"],
                                 -5)

    def test_threads_keep_their_own(self):
        kernel = self.kernel("threads")
        self.assertEqual((kernel["operator"], extremes(kernel["tensors"][0])),
                         ("mine::op2", (2, [0], 2, [0])))

    def test_they_are_the_ones_that_the_kernel_got(self):
        self.assertEqual(extremes(self.kernel("changed_inside")["tensors"][0]), (8, [0], 9, [1]))

    def test_indices_that_the_operator_made_are_shown_if_it_was_given_none(self):
        kernel = self.kernel("temporary")
        self.assertEqual(extremes(kernel["arguments"][0]), (3, [0], 99, [2]))
        self.assertRegex(self.text("explain"), r"and it made int64\[4\] holding 3 to 99")

    def test_those_on_the_cpu_are_read_there_unless_a_copy_may_be_writing_them(self):
        self.assertEqual(extremes(self.kernel("on_the_cpu", "pageable")["tensors"][0]),
                         (-2, [1], 70, [2]))
        self.assertIsNone(self.values("on_the_cpu", "pinned"))

    def test_they_single_out_the_kernel_of_an_assertion_that_names_none(self):
        kernel = self.kernel("in_a_lambda")
        self.assertEqual((kernel["name"], kernel["known_by"], kernel["certainty"],
                          kernel["tensors"][0]["values"]["least"]),
                         ("lookup_fail_assertion", "operator", "likely", 1))
        self.assertRegex(self.text("explain"), "BLOCKING=1 faultline run --tensors")
        self.assertEqual(self.values("in_a_lambda", FAULTLINE_EXACT="on")["least"], 1)
        self.assertIsNone(self.kernel("in_a_lambda", FAULTLINE_TENSORS=None))

    def test_a_copy_that_never_ran_gives_none(self):
        kernel = self.kernel("never_copied")
        self.assertEqual((kernel["operator"], kernel["tensors"][0]["values"]),
                         ("aten::embedding", None))
        self.assertIn("no values are known", self.text("explain"))

    def test_a_driver_that_refuses_leaves_the_rest_of_the_report(self):
        for call in "cuMemHostRegister", "cuMemcpyDtoHAsync":
            with self.subTest(call):
                self.assertIsNone(self.values("refused", call))

    def test_only_an_index_that_the_kernel_gets_is_copied_and_nothing_waits(self):
        for words, copies in [(["aten::gather"], 2), (["mine::op"], 2), (["aten::add"], 0),
                              (["aten::gather", 8, "not given"], 0), (["aten::gather", MIB], 0),
                              (["mine::op", MIB // 8], 0), (["c10d::allreduce_"], 0)]:
            with self.subTest(words):
                said = self.play("copies", *words).said
                self.assertEqual((said["copies"], said["waits"]), (str(copies), "0"))

    def test_the_copies_neither_hide_a_race_nor_make_one(self):
        checks = {"FAULTLINE_RACES": "on", "FAULTLINE_HOST_RACES": "on"}
        self.assertEqual(self.play("two_streams", "races", **checks).findings, ["missing-wait"])
        self.assertCorrect("two_streams", "waits", **checks)


class Off(Case):
    def test_without_the_option_pytorch_is_left_alone_and_the_record_has_no_value(self):
        said = self.play("copies", "aten::gather", FAULTLINE_TENSORS=None).said
        self.assertEqual((said["callbacks"], said["copies"]), ("0", "0"))
        self.assertEqual(self.play("copies", "aten::gather").said["callbacks"], "1")
        for setting in "on", None:
            kernel = self.kernel("embedding", FAULTLINE_TENSORS=setting)
            self.assertEqual(
                (bool(kernel["operator"]),
                 (32001).to_bytes(8, "little") in self.only(self.played.records).read_bytes()),
                (bool(setting),) * 2)

    def test_an_assertion_in_aten_advises_the_option(self):
        for file, setting, advised in [("/src/ATen/native/Loss.cu", None, True),
                                       ("/src/ATen/native/Loss.cu", "on", False),
                                       ("/src/mine.cu", None, False)]:
            with self.subTest(file=file, setting=setting):
                fault = self.fault("loss", SIM_CUDA_ASSERTION_FILE=file, FAULTLINE_TENSORS=setting)
                self.assertEqual("--tensors" in fault["next_step"], advised)

    def test_an_unknown_pytorch_gets_one_line_and_the_usual_report(self):
        for variables, reason in [({"SIM_TORCH_MINOR": 99}, "PyTorch 2.99"),
                                  ({"SIM_TORCH_ODD": "tensor"}, "lays its objects out"),
                                  ({"SIM_TORCH_ODD": "event"}, "lays its objects out")]:
            with self.subTest(variables):
                kernel = self.kernel("embedding", **variables)
                self.assertEqual((mark(kernel["launched_at"]), kernel["operator"]), ("BUG", None))
                self.assertIn(reason, self.only(self.played.messages))

    def test_a_library_that_is_still_loading_is_not_called(self):
        self.assertEqual(self.kernel("loads_late", SIM_TORCH_ODD="early")["operator"],
                         "aten::embedding")


if __name__ == "__main__":
    harness.main()
