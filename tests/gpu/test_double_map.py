"""A double map gets CUDA_ERROR_ALREADY_MAPPED by each route, and nothing else does."""
from harness import Case

OVERLAPS = ["same", "head", "tail", "inside", "enclosing"]
FROM_THE_DRIVER = {"first": "0", **dict.fromkeys(OVERLAPS, "1"), "misaligned": "1", "empty": "1",
                   "no-handle": "1", "part-of-handle": "801", "after-unmap": "0"}


class DoubleMap(Case):
    def check_route(self, route):
        run = self.layered(self.program("double-map", route))
        self.assertSucceeded(run)
        self.assertEqual(run.said, {**FROM_THE_DRIVER, **dict.fromkeys(OVERLAPS, "208")})
        self.assertEqual(run.findings, ["double-map"] * len(OVERLAPS))

    def test_is_named_when_linked(self):
        self.check_route("link")

    def test_is_named_through_dlsym(self):
        self.check_route("dlsym")

    def test_is_named_through_the_first_resolver(self):
        self.check_route("resolver-v1")

    def test_is_named_through_the_second_resolver(self):
        self.check_route("resolver-v2")

    def test_is_named_with_per_thread_streams(self):
        self.check_route("resolver-per-thread")

    def test_is_named_through_the_static_runtime(self):
        run = self.layered(self.static_cudart() + ["map-twice"])
        self.assertEqual(run.said, {"result": "208"})
        self.assertEqual(run.findings, ["double-map"])

    def test_keeps_the_drivers_code_when_only_reported(self):
        run = self.layered(self.program("double-map", "link"), FAULTLINE_DOUBLE_MAP="report")
        self.assertEqual(run.said, FROM_THE_DRIVER)
        self.assertEqual(run.findings, ["double-map"] * len(OVERLAPS))
