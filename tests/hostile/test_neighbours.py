"""The layer beside other software that takes over parts of libc."""
import os
import shlex
import subprocess
import sys
import unittest
from pathlib import Path

from hostile import (ALLOCATE, BUILD, FREE, LAYER, PROCESS, PROGRAMS, SOURCE, Case, calls,
                     for_each_vendor, main, needs_cuda, output_of, sizes)
from harness import SIM_CUDA

CC = shlex.split(os.environ.get("CC", "cc"))
UCX = PROGRAMS / "ucx"
CUDA_UCX = os.environ.get("FL_UCX_PATH")
needs_ucx = unittest.skipUnless(UCX.exists(), "UCX is missing: install libucx-dev")


class Neighbours(Case):
    def check_both_orders(self, name, package, vendor):
        library = output_of(*CC, f"-print-file-name={name}").strip()
        if not Path(library).is_absolute():
            self.skipTest(f"{name} is missing: install {package}")
        for order in f"{library}:{LAYER}", f"{LAYER}:{library}":
            run = self.traced(PROCESS, "work", vendor, "fault", LD_PRELOAD=order)
            self.assertEqual(sizes(run, ALLOCATE[vendor]), [4 << 20], run)
            self.assertExplained(run)
            self.assertQuiet(self.layered(PROCESS, "fork-while-busy", vendor, LD_PRELOAD=order))
            shell = self.bare("sh", "-c", "cat /proc/self/maps", LD_PRELOAD=order)
            self.assertEqual((shell.status, shell.stderr), (0, ""))
            self.assertIn(name, shell.stdout)

    @for_each_vendor
    def test_jemalloc_in_either_order(self, vendor):
        self.check_both_orders("libjemalloc.so.2", "libjemalloc2", vendor)

    @for_each_vendor
    def test_tcmalloc_in_either_order(self, vendor):
        self.check_both_orders("libtcmalloc_minimal.so.4", "libtcmalloc-minimal4", vendor)

    @needs_cuda
    def test_a_profiler_that_hands_out_the_layer_s_handle_for_its_own_still_gets_its_calls(self):
        """The simulated driver stands in for Nsight Compute's library, which has all its names."""
        script = ("import ctypes, sys; driver, version = ctypes.CDLL(sys.argv[1]), ctypes.c_int();"
                  "print(driver.cuInit(0), driver.cuDriverGetVersion(ctypes.byref(version)),"
                  "hasattr(driver, 'cuNothing'))")
        run = self.bare(sys.executable, "-c", script, LAYER, LD_PRELOAD=f"{LAYER}:{SIM_CUDA}")
        self.assertEqual((run.stdout, run.stderr), ("0 0 False\n", ""))

    def build_with_asan(self, *sources):
        program = self.folder / "sanitized"
        result = subprocess.run([*CC, "-fsanitize=address", f"-I{BUILD}", f"-I{SOURCE}/src",
                                 "-pthread", *sources, "-ldl", "-o", program],
                                capture_output=True, text=True)
        if "cannot find" in result.stderr:
            self.skipTest(f"the compiler lacks AddressSanitizer: {result.stderr}")
        self.assertEqual(result.returncode, 0, result.stderr)
        return program

    def test_a_program_built_with_addresssanitizer_starts_and_is_tracked(self):
        here = SOURCE / "tests/hostile"
        program = self.build_with_asan(here / "process.c", here / "hostile.c")

        @for_each_vendor
        def check(self, vendor):
            run = self.same(program, "work", vendor, "double-free", ASAN_OPTIONS="detect_leaks=0")
            self.assertEqual(sizes(run, ALLOCATE[vendor]), [4 << 20])
            self.assertEqual(run.findings, ["double-free"])
        check(self)

    def test_one_with_its_own_default_options_starts_and_keeps_them_and_the_user_s(self):
        source = self.folder / "options.c"
        source.write_text('#include <stdlib.h>\n'
                          'const char *__asan_default_options(void) { return "exitcode=42"; }\n'
                          'int main(void) { char *p = malloc(1); free(p); return *p; }\n')
        program = self.build_with_asan(source)
        for options, status in (None, 42), ("detect_leaks=0", 42), ("exitcode=43", 43):
            run = self.faultline("run", "--", "sh", "-c", program, ASAN_OPTIONS=options)
            self.assertIn("heap-use-after-free", run.stderr)
            self.assertStatus(run, status)

    def test_addresssanitizer_still_finds_the_programs_bugs(self):
        source = self.folder / "bug.c"
        source.write_text("#include <stdlib.h>\n"
                          "int main(void) { char *p = malloc(1); free(p); return *p; }\n")
        self.assertIn("heap-use-after-free", self.preloaded(self.build_with_asan(source)).stderr)

    @needs_ucx
    @for_each_vendor
    def test_ucxs_host_hooks_install_and_see_each_unmap_once(self, vendor):
        for mode in "bistro", "reloc":
            run = self.same(UCX, "host-hooks", vendor, UCX_MEM_MMAP_HOOK_MODE=mode)
            self.assertEqual(run.said, {"frees": "1"})
            self.assertEqual(sizes(run, FREE[vendor]), [1000])

    @needs_ucx
    @needs_cuda
    @unittest.skipUnless(CUDA_UCX, "Debian's UCX lacks CUDA; check-portability has one with it")
    def test_ucxs_cuda_hooks_install_and_see_each_free_once(self):
        for mode in "bistro", "reloc":
            with self.subTest(mode):
                run = self.same(UCX, "cuda-hooks", UCX_MEM_CUDA_HOOK_MODE=mode,
                                LD_LIBRARY_PATH=CUDA_UCX)
                for route in ["linked"] if mode == "reloc" else ["linked", "dlsym", "resolver"]:
                    self.assertEqual(run.said[route], "allocations 1, frees 1")
                self.assertEqual(len(calls(run, "cuMemFree")), 3)
                self.assertQuiet(run)


if __name__ == "__main__":
    main()
