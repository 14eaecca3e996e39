"""dlsym, dlerror and errno behave as they do without the layer."""
import errno

from hostile import (DRIVERS, LAYER, LOOKUPS, PLUGINS, Case, for_each_vendor, main,
                     symbols)

NEIGHBOUR = PLUGINS / "neighbour.so"
HOOKED = {"cuda": ["cuMemAlloc_v2", "cuMemFree_v2", "cuMemMap", "cuGetProcAddress_v2"],
          "ze": ["zeMemAllocHost", "zeMemFree", "zeVirtualMemMap", "zeGetMemProcAddrTable"]}


class Lookups(Case):
    def test_rtld_default_and_rtld_next_count_from_the_caller(self):
        self.assertEqual(self.same(LOOKUPS, "callers").said, {
            "default-here": "nothing", "default-there": "neighbour.so", "next-there": "libc.so.6"})

    def test_another_preload_finds_the_next_definition_in_either_order(self):
        for order in f"{LAYER}:{NEIGHBOUR}", f"{NEIGHBOUR}:{LAYER}":
            self.assertEqual(self.layered(LOOKUPS, "next-in-preload", LD_PRELOAD=order).said, {
                "first": "neighbour.so", "first-by-old-dlsym": "neighbour.so", "forwards": "1"})

    def test_names_like_a_drivers_pass_untouched_and_the_handle_is_honoured(self):
        run = self.same(LOOKUPS, "similar-names", "cudnnCreate", "curl_easy_init", "zero_fill",
                        "cuMemAlloc_v2", "zeMemFree")
        self.assertEqual(list(run.said.values()),
                         3 * ["neighbour.so, nothing"] + 2 * ["nothing, nothing"])

    def test_without_a_driver_no_hook_can_be_found(self):
        hooks = [name.split("@")[0] for name in symbols(LAYER, "--defined-only")
                 if name.startswith(("cu", "ze"))]
        run = self.same(LOOKUPS, "absent", *hooks)
        self.assertGreater(len(run.said), 20)
        for answer in run.said.values():
            self.assertRegex(answer, "^nothing, nothing, .. error, nothing, .*undefined symbol")

    @for_each_vendor
    def test_a_lookup_sets_dlerror_and_errno_as_usual(self, vendor):
        other = HOOKED["ze" if vendor == "cuda" else "cuda"][0]
        run = self.same(LOOKUPS, "errors-of-lookups", DRIVERS[vendor], *HOOKED[vendor], other)
        self.assertEqual(run.said[HOOKED[vendor][0]], f"errno {errno.EDOM}, dlerror none")
        self.assertIn(f"undefined symbol: {other}", run.said[other])

    @for_each_vendor
    def test_a_hooked_call_keeps_errno_and_a_pending_dlerror(self, vendor):
        run = self.same(LOOKUPS, "errors-across-calls", vendor)
        self.assertIn("an_earlier_failure", run.said["allocate"])
        self.assertEqual(run.findings, ["double-free"])

    @for_each_vendor
    def test_lookups_from_eight_threads_all_succeed(self, vendor):
        run = self.same(LOOKUPS, "eight-threads", DRIVERS[vendor], *HOOKED[vendor])
        self.assertEqual(run.said, {"agreeing": "8"})

    @for_each_vendor
    def test_both_versions_of_dlsym_give_a_hook(self, vendor):
        run = self.layered(LOOKUPS, "both-versions", DRIVERS[vendor],
                           HOOKED[vendor][0])
        self.assertEqual(run.said, {"new": LAYER.name, "old": LAYER.name})

    def test_the_layer_uses_no_private_symbol_of_glibc(self):
        imports = symbols(LAYER, "--undefined-only")
        self.assertTrue(any("@GLIBC_2" in name for name in imports), imports)
        self.assertEqual([name for name in imports if "PRIVATE" in name], [])


if __name__ == "__main__":
    main()
