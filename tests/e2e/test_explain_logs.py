"""faultline explain on a log alone, and on logs inside other logs. The figures are made up."""
import json
import os

import harness
from test_explain import BASE, ILLEGAL, PAGE, ExplainTest, report, stale, xid

XID = "[  812.400310] NVRM: Xid (PCI:0000:9a:00): "
XE = "xe 0000:03:00.0: [drm] Tile0: GT0: "
SANITIZER = """\
========= Invalid __global__ write of size 8 bytes
=========     at {frame}
=========     by thread (7,0,0) in block (1,0,0)
=========     Address {address:#x} is out of bounds
=========     and is 1 bytes after the nearest allocation at 0x7f2fcc000000 of size 12,288 bytes
"""
GDB = """\
CUDA Exception: Warp Illegal Address
The exception was triggered at PC 0x7e1100330f50 (scale.cu:14)

Thread 1 "solver" received signal CUDA_EXCEPTION_14, Warp Illegal Address.
[Switching focus to CUDA kernel 0, grid 3, block (0,0,0), thread (0,0,0), device 0, sm 0, lane 0]
0x00007e1100330f70 in scale<float><<<(8,1,1),(128,1,1)>>> (n=1000) at scale.cu:16
"""
DUMP = """\
[10:01:02.100001] coredump: Detected an exception of type CUDBG_EXCEPTION_WARP_MMU_FAULT (14)
[10:01:02.100002] coredump: Stack trace (lane masks: active 0xFFFFFFFF, valid 0xFFFFFFFF):
[10:01:02.100003] coredump:   #0\t0x7e1100330f50\t_Z4loadPf
[10:01:02.100004] coredump:   #1\t0x7e1100331f50\t_Z7scatterPfl
"""


def sanitizer(frame="fill(double *, int)+0x70 in /src/größe.cu:23", address=PAGE):
    return SANITIZER.format(frame=frame, address=address)


def pick(item, *keys):
    return tuple(item[key] for key in keys)


class Alone(ExplainTest):
    def setUp(self):
        super().setUp()
        self.records.mkdir()

    def test_lines_about_two_gpus_are_two_faults(self):
        log = (XID + "13, Graphics SM Warp Exception on (GPC 1): Misaligned Address\n" +
               XID.replace("9a", "cb") + "43, pid=77, name=app\n")
        self.assertEqual([answer["pid"] for answer in self.answers("-", stdin=log, status=2)],
                         [None, 77])

    def told(self, log):
        """The one answer, which the text must agree with."""
        answer = self.only(self.answers("-", stdin=log, status=2), "answer")
        self.text = self.ask("-", stdin=log, status=2).stdout
        headline = "kind" if answer["verdict"] == "not-a-page-fault" else "verdict"
        self.assertIn("fault: " + answer[headline], self.text)
        self.assertIsNone(answer["record"])
        return answer

    def test_an_xid_31_gives_its_page_access_engine_process_and_the_next_command(self):
        answer = self.told(xid(pid=4120))
        self.assertEqual(pick(answer, "verdict", "address", "access", "pid"),
                         ("untracked", hex(PAGE), "read", 4120))
        self.assertEqual(pick(answer["log"], "engine", "process"), ("GRAPHICS", "app"))
        for part in f"a read touched page {PAGE:#x}", "app (pid 4120)", "faultline run --exact --":
            self.assertIn(part, self.text)

    def test_some_addresses_give_their_verdict_away(self):
        self.assertEqual(self.told(xid(0))["verdict"], "null-pointer")
        self.assertEqual(self.told(xid().replace("PDE", "RO_VIOLATION"))["verdict"], "read-only")

    def test_fields_that_the_driver_could_not_decode_are_not_trusted(self):
        for known, unknown in ("GPCCLIENT_T1_2", "UNRECOGNIZED_CLIENT"), ("_PDE", "_UNRECOGNIZED"):
            answer = self.told(xid(pid=7).replace(known, unknown))
            self.assertEqual(pick(answer, "verdict", "address", "pid"), ("no-address", None, 7))
            self.assertIn("cannot be trusted", self.text)

    def test_an_xid_13_can_be_a_page_fault(self):
        lines = [XID + "13, Graphics SM Global Exception on (GPC 1): Multiple Warp Errors\n",
                 XID + "13, Graphics SM Warp Exception on (GPC 1, TPC 0, SM 0): MMU Fault\n",
                 XID + "13, Graphics Exception: ESR 0x50c730=0x1030017 0x50c734=0x24\n",
                 XID + "43, pid=77, name=solver, Ch 00000008\n"]
        for log in lines[1], lines[2], "".join(lines):
            self.told(log)
            self.assertIn("GPU page fault: no-address", self.text)
        self.assertIn("solver (pid 77)", self.text)

    def test_an_xid_43_alone_is_a_failure_of_the_process_that_it_names(self):
        self.assertEqual(pick(self.told(XID + "43, pid=77, name=solver, Ch 8\n"), "verdict", "pid"),
                         ("no-address", 77))
        self.assertIn("GPU fault:", self.text)

    def test_other_processes_and_other_days_are_other_faults(self):
        log = (xid(pid=5) + XID + "43, pid=5, name=app\n" + XID + "43, pid=6, name=app\n" +
               XID.replace(" 812", "9812") + "43, pid=6, name=app\n")
        self.assertEqual([answer["pid"] for answer in self.answers("-", stdin=log, status=2)],
                         [5, 6, 6])

    def test_the_sanitizer_gives_kernel_line_and_distance_in_its_old_form_and_its_new(self):
        for log in sanitizer(), sanitizer("0x70 in /src/größe.cu:23:fill(double *, int)"):
            answer = self.told(log + ILLEGAL)
            self.assertEqual(pick(answer, "verdict", "distance", "side"),
                             ("out-of-bounds", 0, "end"))
            self.assertEqual(pick(answer["log"], "kernel", "file", "line", "allocation"),
                             ("fill(double *, int)", "/src/größe.cu", 23,
                              {"base": hex(BASE), "size": 12288}))
            self.assertEqual(pick(answer["kernel"], "name", "line"), ("fill", 23))
            self.assertIn("kernel fill(double *, int) at /src/größe.cu:23", self.text)

    def test_the_kernel_is_the_outermost_frame_and_the_line_the_innermost(self):
        log = sanitizer() + "=========     Device Frame: step(double *)+0x10 in step.cu:5\n"
        self.assertEqual(pick(self.told(log)["log"], "kernel", "line"), ("step(double *)", 23))

    def test_a_line_in_a_header_of_cudas_gives_way_to_its_caller(self):
        caller = "=========         Device Frame: count(int *)+0x80 in bins.cu:7\n"
        for file, place in [("device_atomic_functions.hpp", ("bins.cu", 7)),
                            ("/opt/cuda/include/sm_32_intrinsics.hpp", ("bins.cu", 7)),
                            ("cuda_bf16.hpp", ("bins.cu", 7)), ("grid.hpp", ("grid.hpp", 112)),
                            ("device_buffer.hpp", ("device_buffer.hpp", 112))]:
            log = sanitizer(f"add(int *)+0xa0 in {file}:112") + caller
            self.assertEqual(pick(self.told(log)["log"], "file", "line"), place)

    def test_an_exception_that_the_sanitizer_relays_keeps_its_kernel_and_line(self):
        exception = ("========= Warp {}\n=========     at {}\n"
                     "=========     by thread (128,0,0) in block (15,0,0)\n========= \n").format
        answer = self.told(exception("illegal address", "relax(float *)+0x90 in heat.cu:6") * 3 +
                           ILLEGAL)
        self.assertEqual(pick(answer["log"], "kernel", "file", "line"),
                         ("relax(float *)", "heat.cu", 6))
        self.assertIn("GPU page fault: no-address", self.text)
        answer = self.told(exception("assert", "__assertfail+0x19a0"))
        self.assertEqual((answer["verdict"], answer["log"]["kernel"]), ("not-a-page-fault", None))
        self.ask("-", stdin="note: Warp illegal address is one of the errors\n", status=1)

    def test_an_allocation_far_away_is_not_blamed(self):
        self.assertEqual(self.told(sanitizer(address=PAGE + (1 << 30)))["verdict"], "untracked")
        self.assertIn("may be unrelated", self.text)

    def test_all_threads_of_one_line_share_an_answer(self):
        log = "".join(sanitizer(address=PAGE + 8 * thread) for thread in range(32))
        self.assertEqual(self.ask("-", stdin=log, status=2).stdout.count("GPU page fault"), 1)

    def test_cuda_gdb_gives_the_line_that_triggered_and_not_the_one_that_it_stopped_at(self):
        answer = self.told(GDB)
        self.assertEqual(pick(answer["log"], "kernel", "file", "line"),
                         ("scale<float>", "scale.cu", 14))
        self.assertIn("GPU page fault: no-address", self.text)
        self.told(GDB.split("\n\n")[1])
        self.assertIn("at or shortly before scale.cu:16", self.text)

    def test_cuda_gdbs_other_exceptions_are_no_page_faults(self):
        for name, detail in [("Warp Out of range Address", "shared-memory"),
                             ("Warp Out-of-range Address", "shared-memory"),
                             ("Warp Misaligned Address", "misaligned"),
                             ("Lane User Stack Overflow", "stack overflow")]:
            answer = self.told(f"CUDA Exception: {name}\n#0  0x7e10 in load (p=0x0) at io.cuh:3\n"
                               "#1  pick<<<(4,1,1),(64,1,1)>>> () at pick.cu:9\n")
            self.assertEqual((answer["verdict"], *pick(answer["log"], "kernel", "file")),
                             ("not-a-page-fault", "pick", "io.cuh"))
            self.assertIn(detail, answer["detail"])

    def test_a_core_dump_gives_its_kernel(self):
        self.assertRegex(self.told(DUMP)["log"]["kernel"], r"^(_Z7scatterPfl|scatter\(float)")

    def test_an_assertion_gives_its_line_and_condition(self):
        log = "".join(f"[rank1]:/src/embed.cu:95: lookup: block: [2,0,0], thread: [{thread},0,0] "
                      "Assertion `row < rows` failed.\n" for thread in range(3))
        answer = self.told(log + "[rank1]: CUDA error: device-side assert triggered\n")
        self.assertEqual(pick(answer["log"], "kernel", "file", "line", "assertion"),
                         ("lookup", "/src/embed.cu", 95, "row < rows"))

    def test_a_copy_engine_clears_the_kernels(self):
        for log in [XE + "Faulted Address: 0x0000c001ab340000\n\tFaultType: 0\n\tAccessType: 1\n"
                    "\tEngineClass: 3 bcs\n" + XE + "Engine memory CAT error [18]: class=bcs\n",
                    "Segmentation fault from GPU at 0xff00aaaabbc00000, ctx_id: 2 (BCS) type: 0\n",
                    xid().replace("GRAPHICS", "CE3")]:
            self.told(log)
            self.assertIn("no kernel did it", self.text)
        self.told(xid())
        self.assertNotIn("no kernel did it", self.text)

    def test_xes_cat_error_is_a_page_fault_of_the_job_that_then_times_out(self):
        answer = self.told(XE + "Engine memory CAT error [18]: class=ccs, logical_mask: 0x1\n" +
                           XE + "Timedout job: seqno=41, guc_id=4, flags=0x20 in solver [909]\n")
        self.assertEqual(pick(answer["log"], "engine", "process", "pid"), ("ccs", "solver", 909))
        self.assertRegex(self.text, "(?s)GPU page fault: no-address.*faultline run -- ")

    def test_ranks_with_one_error_share_an_answer(self):
        log = "".join(f"[rank{rank}]: {ILLEGAL}" for rank in range(4)) + ILLEGAL
        self.assertRegex(self.ask("-", stdin=log, status=2).stdout,
                         r"\Aranks 0-3: GPU fault: no-address\n(  .*\n)+\Z")

    def test_a_missing_default_folder_is_no_complaint(self):
        run = self.faultline("explain", "-", stdin=xid(), TMPDIR=self.folder)
        self.assertStatus(run, 2)
        self.assertIn("GPU page fault", run.stdout)
        (self.folder / f"faultline-{os.getuid()}").mkdir(0o700)
        self.assertEqual(self.faultline("explain", "-", stdin=xid(), TMPDIR=self.folder).stderr,
                         run.stderr)


class WithRecord(ExplainTest):
    def test_the_logs_kernel_and_line_are_kept(self):
        self.save(stale(1002, 2).fault(PAGE))
        for log, place in (sanitizer(), "größe.cu:23"), (GDB + report(2), "scale.cu:14"):
            answer = self.only(self.answers("-", stdin=log))
            self.assertEqual(answer["verdict"], "use-after-free")
            self.assertTrue("{file}:{line}".format(**answer["log"]).endswith(place))
            self.assertIn(place, self.ask("-", stdin=log).stdout)

    def test_the_logs_kernel_picks_the_launch(self):
        self.save(stale(7).launch((3, "_Z5otherv"), (4, "_Z4fillPdi")).fault(PAGE))
        self.assertIsNone(self.only(self.answers())["kernel"])
        answer = self.only(self.answers("-", stdin=sanitizer()))
        self.assertEqual((pick(answer["kernel"], "symbol", "line"), answer["suspects"]),
                         (("_Z4fillPdi", 23), []))

    def test_no_kernel_is_blamed_for_a_copy_engines_fault(self):
        self.save(stale(7).launch((3, "fill")).fault(PAGE))
        self.assertEqual(self.chosen("kernel", xid())[0]["name"], "fill")
        self.assertEqual(self.chosen("kernel", xid().replace("GRAPHICS", "CE3")), [None])

    def test_no_break_spaces_from_a_web_page_change_nothing(self):
        self.save_job(faulted=(1, 2))
        for encoding in "utf-8", "latin-1", "utf-16":
            (self.folder / "log").write_text(report(2).replace(" ", "\xa0"), encoding)
            self.assertEqual(self.only(self.answers(self.folder / "log"))["rank"], 2)

    def test_a_byte_order_mark_hides_no_prefix_and_names_stay_whole(self):
        name = "caf\xe9_\u6838.cu"
        line = f"3: {name}:9: pick: block: [2,0,0], thread: [3,0,0] Assertion `i` failed.\n"
        for encoding in "utf-8", "utf-16-le", "utf-16-be":
            (self.folder / "log").write_text("\ufeff" + line, encoding)
            answer = self.only(self.answers(self.folder / "log", status=2))
            self.assertEqual((answer["rank"], answer["log"]["file"]), (3, name))

    def test_whoever_brings_the_kernels_log_is_not_sent_back_to_it(self):
        self.save(stale(7).fault())
        self.assertIn("dmesg", self.ask("-", stdin=ILLEGAL).stdout)
        log = ILLEGAL + XID + "13, Graphics Exception: ESR 0x50c730=0x1030017\n"
        self.assertNotIn("dmesg", self.ask("-", stdin=log).stdout)


def docker(text):
    return "".join(json.dumps({"log": line[at:at + 16384], "stream": "stderr",
                               "time": "2025-03-01T12:01:45.123456789Z"}) + "\n"
                   for line in text.splitlines(True) for at in range(0, len(line), 16384))


def kubernetes(text):
    return "".join(f"2025-03-01T12:01:45.1Z stderr {'F' if at + 16384 >= len(line) else 'P'} "
                   f"{line[at:at + 16384]}\n"
                   for line in text.splitlines() for at in range(0, len(line), 16384))


def journal(text, message=str, **layout):
    return "".join(json.dumps({"__REALTIME_TIMESTAMP": "1740830505000000", "_HOSTNAME": "n1",
                               "_CMDLINE": "grep DEVICE_LOST", "MESSAGE": message(line)}, **layout)
                   + "\n" for line in text.splitlines())


WRAPPERS = {
    "plain": str,
    "Docker": docker,
    "Kubernetes": kubernetes,
    "kubectl": lambda text: "".join(f"[pod/job-1/main] {line}" for line in text.splitlines(True)),
    "Compose": lambda text: "".join(f"job-1  | {line}" for line in text.splitlines(True)),
    "journal": journal,
    "journal, pretty": lambda text: journal(text, indent="\t"),
    "journal, in colour": lambda text: journal(text, lambda line: [*f"\x1b[31m{line}".encode()]),
    "Docker in the journal": lambda text: journal(docker(text)),
    "one array": lambda text: json.dumps([{"textPayload": line} for line in text.splitlines()]),
}


class Wrapped(ExplainTest):
    def setUp(self):
        super().setUp()
        self.save_job(faulted=(1, 2, 3))

    def entry(self, padding=0, **layout):
        return json.dumps({"level": "error", "event": "fault", "rank": 2, "pid": 1002, "host": "n1",
                           "verdict": "use-after-free", "address": hex(PAGE),
                           "noticed_at": [{"function": "f" * padding, "pid": 1}]}, **layout) + "\n"

    def test_a_fault_and_its_rank_are_found_in_every_wrapper(self):
        logs = {"label": "2: " + ILLEGAL, "report": report(2), "JSON": self.entry(),
                "compact JSON": self.entry(separators=(",", ":")), "long JSON": self.entry(40000),
                "labelled JSON": "2: " + self.entry()}
        for wrapper, wrap in WRAPPERS.items():
            for name, log in logs.items():
                with self.subTest(wrapper, log=name):
                    self.assertEqual(self.chosen("rank", wrap("3: step 1\n" + log)), [2])

    def test_a_line_that_the_logger_split_is_whole_again(self):
        log = "2: " + "." * (16384 - 20) + xid()
        for wrap in docker, kubernetes:
            answer = self.answers("-", "--rank=2", stdin=wrap(log))[0]
            self.assertEqual(pick(answer, "address", "access"), (hex(PAGE), "read"))

    def test_a_report_that_was_cut_short_still_names_its_process(self):
        for log in self.entry(900)[:500], self.entry(2 << 20):
            self.assertEqual(self.chosen("rank", log), [2])

    def test_the_wrappers_host_narrows_the_search(self):
        self.assertEqual(self.chosen("rank", journal(xid())), [2, 3])

    def test_the_time_in_dmesgs_json_tells_restarts_apart(self):
        self.save(stale(7, started=300).fault(PAGE))
        log = json.dumps({"dmesg": [{"pri": 4, "time": 304.9, "msg": xid()}] * 2}, indent=3)
        self.assertEqual(self.chosen("pid", log), [7])

    def test_a_programs_own_json_is_no_report(self):
        log = json.dumps({"pid": 1002, "detail": {"event": "fault", "id": 2 ** 70}}) + "\n{\n}\n{{"
        self.assertIn("no GPU fault", self.ask("-", stdin=log, status=1).stderr)


if __name__ == "__main__":
    harness.main()
