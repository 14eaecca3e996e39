"""A core dump, the layer's or the user's, gives the one launch and its thread block."""
import os
import struct
import subprocess
import time

import harness
import marks
import test_cubin
from marks import mark, suspected

MIB = 1 << 20
DUMPS = {"FAULTLINE_EXACT": "on", "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": 1,
         "CUDA_COREDUMP_GENERATION_FLAGS": "skip_global_memory,skip_abort"}
COUNTER = harness.BUILD / "tests/e2e/.libs/cubin_opens.so"
CUBIN, GRIDS, BLOCKS, WARPS = (0x80000000 + n for n in (7, 12, 13, 14))


class Elf:
    """A file whose sections can be changed."""
    HEADER = struct.Struct("=IIQQQQIIQQ")
    FIELDS = "name type flags address offset size link info alignment entry_size".split()

    def __init__(self, data):
        self.data = bytearray(data)
        table, count = struct.unpack_from("=Q12xH", data, 40)
        self.sections = [dict(zip(self.FIELDS, self.HEADER.unpack_from(data, table + 64 * index)))
                         for index in range(count)]

    def section(self, kind):
        return next(section for section in self.sections if section["type"] == kind)

    def read(self, section):
        return self.data[section["offset"]:section["offset"] + section["size"]]

    def write(self, section, form, offset, *values):
        struct.pack_into(form, self.data, section["offset"] + offset, *values)

    def replace(self, section, data):
        self.data += bytes(-len(self.data) % 8)
        section.update(offset=len(self.data), size=len(data))
        self.data += data

    def bytes(self):
        data = self.data + bytes(-len(self.data) % 8)
        struct.pack_into("=Q", data, 40, len(data))
        struct.pack_into("=H", data, 60, len(self.sections))
        return data + b"".join(self.HEADER.pack(*section.values()) for section in self.sections)


def relocated(cubin, base):
    """As a driver loads it: each section 64 KiB after the last. Also gives the addresses."""
    elf, addresses = Elf(cubin), []
    symbols = elf.section(2)
    names = elf.read(elf.sections[symbols["link"]])
    for at in range(0, symbols["size"], 24):
        name, section, value = struct.unpack_from("=I2xHQ", elf.read(symbols), at)
        value += base + (section << 16)
        addresses.append((names[name:names.index(0, name)].decode(), value))
        elf.write(symbols, "=Q", at + 8, value)
    section_names = elf.read(elf.sections[struct.unpack_from("=H", cubin, 62)[0]])
    for table in elf.sections:
        target = table["type"] in (4, 9) and elf.sections[table["info"]]
        if target and section_names.startswith(b".debug_line\0", target["name"]):
            for at in range(0, table["size"], table["entry_size"]):
                place, symbol = struct.unpack_from("=Q4xI", elf.read(table), at)
                addend, = (struct.unpack_from("=Q", elf.read(table), at + 16) if table["type"] == 4
                           else struct.unpack_from("=Q", elf.read(target), place))
                elf.write(target, "=Q", place, addresses[symbol][1] + addend)
    return elf.bytes(), dict(addresses)


class Case(marks.Case):
    program = "pointers.py"

    def dumped(self, *words, **variables):
        return self.fault(*words, **{**DUMPS, **variables})

    def dump(self):
        return self.only([*self.played.folder.glob("*.nvcudmp")], "dump")


class Reports(Case):
    def test_it_tells_which_call_site_of_a_kernel_faulted(self):
        fault = self.dumped("rows")
        self.assertEqual((suspected(fault), fault["kernel"]["certainty"]), (["BUG"], "exact"))
        self.assertEqual(self.played.messages, [])

    def test_launches_with_the_same_arguments_and_sizes_stay_suspects(self):
        fault = self.dumped("rows", "again")
        self.assertEqual((suspected(fault), fault["kernel"]["certainty"]),
                         (["BUG", "again"], "likely"))

    def test_it_tells_which_node_of_a_graph(self):
        argument = self.only(self.dumped("layers")["kernel"]["arguments"])
        self.assertEqual(argument["offset"], 2 * MIB)
        self.assertNotIn("several launches", self.text("explain"))

    def test_it_gives_the_thread_block_and_the_warp_s_threads(self):
        self.assertEqual(self.dumped("rows")["kernel"]["faulted_in"],
                         {"block": [8, 0, 0], "first_thread": [64, 0, 0], "last_thread": [79, 0, 0],
                          "thread_blocks": 1})
        self.assertIn("in thread block [8,0,0], one of threads [64,0,0] to [79,0,0]",
                      self.text("explain"))

    def test_an_assertion_s_text_gives_them_without_a_dump(self):
        self.assertEqual(self.fault("asserts")["kernel"]["faulted_in"],
                         {"block": [7, 1, 0], "first_thread": [32, 0, 2], "last_thread": [32, 0, 2],
                          "thread_blocks": 1})

    def test_it_needs_no_knowledge_of_libcuda_s_memory(self):
        kernel = self.dumped("far_index", SIM_CUDA_OTHER_LAYOUT=1, SIM_CUDA_VERSION=12080)["kernel"]
        self.assertEqual((kernel["name"], kernel["file"], kernel["line"], kernel["certainty"]),
                         ("read_at", "/nowhere.cu", 1, "exact"))

    def test_a_warp_that_has_ended_singles_out_no_launch(self):
        fault = self.dumped("rows", SIM_CUDA_WARP_ENDS=1, SIM_CUDA_OTHER_LAYOUT=1)
        kernel = fault["kernel"]
        self.assertEqual((kernel["line"], kernel["faulted_in"], kernel["certainty"]),
                         (1, None, "likely"))
        self.assertEqual(len(suspected(fault)), 4)

    def test_the_user_s_name_for_it_is_followed_and_the_dump_stays(self):
        fault = self.dumped("rows", CUDA_COREDUMP_FILE="gpu [1]*.%h.%p.%t.nvcudmp")
        self.assertTrue(fault["kernel"]["faulted_in"])
        self.assertEqual(self.dump().read_bytes()[:4], b"\x7fELF")

    def test_a_dump_that_is_cut_or_missing_leaves_the_usual_answer_and_says_so(self):
        for variables, cause in [({"SIM_CUDA_DUMP_LIMIT": 1}, "no CUDA core dump"),
                                 ({"SIM_CUDA_DUMP_LIMIT": 900}, "cut short"),
                                 ({"CUDA_COREDUMP_FILE": "missing/dump"}, "no file was written")]:
            with self.subTest(cause):
                kernel = self.dumped("far_index", **variables)["kernel"]
                self.assertEqual((kernel["line"], kernel["faulted_in"]), (1, None))
                self.assertEqual(mark(kernel["launched_at"]), "BUG")
                self.assertIn(cause, self.only(self.played.messages))


class OwnDump(Case):
    def test_it_tells_the_launch_and_leaves_no_file(self):
        fault = self.fault("rows", FAULTLINE_EXACT="on")
        self.assertEqual((suspected(fault), fault["kernel"]["faulted_in"]["block"]),
                         (["BUG"], [8, 0, 0]))
        self.assertEqual((self.played.messages, [*self.played.folder.rglob("*.nvcudmp")]), ([], []))

    def test_only_a_bad_access_gets_one_and_it_is_gone_after_the_report(self):
        for kernel, made in ("read_at", "1"), ("fail_assertion", "0"):
            said = self.layered(*self.command("dumps_made", kernel), FAULTLINE_EXACT="on").said
            self.assertEqual((said["written"], said["open"]), (made, "0"))

    def assertFallsBack(self, cause, *prefix, **variables):
        run = self.layered(*prefix, *self.command("far_index"), FAULTLINE_EXACT="on", **variables)
        kernel = self.only(run.events("fault"))["kernel"]
        self.assertEqual((kernel["line"], kernel["faulted_in"]), (1, None))
        self.assertIn(cause, self.only(run.messages))

    def test_one_that_is_too_large_is_cut_and_the_report_says_so(self):
        self.assertFallsBack("cut short at 256 MiB", SIM_CUDA_DUMP_PADDING=300 * MIB)

    def test_a_limit_on_the_size_of_files_does_not_kill_the_program(self):
        self.assertFallsBack("no file was written", "prlimit", f"--fsize={100 * MIB}",
                             SIM_CUDA_DUMP_PADDING=300 * MIB)


class Reader(Case):
    """`faultline dump`, on the simulated driver's dump after changes that a real one may have."""

    def setUp(self):
        super().setUp()
        self.dumped("rows")
        self.elf = Elf(self.dump().read_bytes())

    def read(self, name="dump", since=0, **variables):
        (self.folder / "dump").write_bytes(self.elf.bytes())
        result = subprocess.run([harness.COMMAND, "dump", name, "12", str(since)], cwd=self.folder,
                                env={**harness.environment(), **variables}, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, check=True)
        data, self.stderr = result.stdout, result.stderr.decode()
        kernel, function, line, certain, blocks, grid, failure = struct.unpack_from(
            "=16xII4xI29xBH8xI28xI", data)

        def string(ref):
            return data[ref:data.index(0, ref)].decode() if ref else ""

        return string(failure) or {"kernel": string(kernel), "function": string(function),
                                   "line": line, "certain": certain, "blocks": blocks, "grid": grid}

    def add_block(self, grid_id):
        blocks = self.elf.section(BLOCKS)
        entry = self.elf.read(blocks)
        self.elf.replace(blocks, entry + struct.pack("=Q", grid_id) + entry[8:])
        self.elf.sections.append({**self.elf.section(WARPS), "info": 1})

    def test_nvcc_s_cubins_give_the_same_lines_once_they_are_loaded(self):
        for name in "sm_75", "sm_90", "sm_100":
            cubin = (test_cubin.CUBINS / f"{name}.cubin").read_bytes()
            loaded, addresses = relocated(cubin, 0x7f12_0000_0000)
            self.elf.replace(self.elf.section(CUBIN), loaded)
            for kernel in "inlines", "adds", "calls":
                self.elf.write(self.elf.section(GRIDS), "=Q", 24, addresses[kernel])
                for offset in range(0, test_cubin.ask(cubin, kernel, 0)[0], 0x30):
                    self.elf.write(self.elf.section(WARPS), "=Q", 0, addresses[kernel] + offset)
                    _, function, _, line = test_cubin.ask(cubin, kernel, offset)
                    answer = self.read()
                    self.assertTrue(line)
                    self.assertEqual((answer["kernel"], answer["function"], answer["line"]),
                                     (kernel, function, line))

    def test_the_cubins_are_searched_again_only_for_code_outside_the_launched_kernel(self):
        loaded, addresses = relocated((test_cubin.CUBINS / "sm_90.cubin").read_bytes(), 1 << 40)
        self.elf.replace(self.elf.section(CUBIN), loaded)
        self.elf.write(self.elf.section(WARPS), "=Q", 0, addresses["adds"] + 0x30)
        for launched, searches in ("adds", 1), ("calls", 2):
            self.elf.write(self.elf.section(GRIDS), "=Q", 24, addresses[launched])
            answer = self.read(LD_PRELOAD=str(COUNTER), ASAN_OPTIONS="verify_asan_link_order=0")
            self.assertEqual((answer["kernel"], self.stderr.count("cubin opened")),
                             (launched, searches))

    def test_entries_of_older_and_newer_drivers_are_read_by_their_size(self):
        wanted = self.read()
        for kind, size in (GRIDS, 104), (BLOCKS, 24), (WARPS, 32), (WARPS, 96):
            section = self.elf.section(kind)
            entry = self.elf.read(section)[:size].ljust(size, b"\0")
            self.elf.replace(section, bytes(size) + entry if size == 96 else entry)
            section["entry_size"] = size
            self.assertEqual(self.read(), wanted)

    def test_thread_blocks_of_one_launch_are_counted(self):
        self.add_block(struct.unpack_from("=Q", self.elf.read(self.elf.section(GRIDS)))[0])
        answer = self.read()
        self.assertEqual((answer["blocks"], answer["grid"], answer["certain"]), (2, 9, 1))

    def test_two_launches_that_faulted_at_once_make_nothing_certain(self):
        self.add_block(1234)
        answer = self.read()
        self.assertEqual((answer["blocks"], answer["grid"], answer["certain"]), (0, 0, 0))

    def test_an_earlier_run_s_dump_and_a_pipe_are_left_alone(self):
        os.mkfifo(self.folder / "pipe")
        self.assertEqual(self.read(since=int(time.time()) + 60), "no file was written")
        self.assertEqual(self.read("pipe"), "no file was written")


if __name__ == "__main__":
    harness.main()
