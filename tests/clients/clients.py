"""What the tests of real clients share. They hold the layer's log against the driver's journal.

To run one by hand, after `make check-clients` has installed and built everything:
    FL_CLIENTS=~/.cache/faultline-clients PYTHONPATH=tests/e2e python3 tests/clients/test_umf.py
"""
import os
import re
from dataclasses import dataclass
from pathlib import Path

import harness

SOURCES = harness.SOURCE / "tests/clients"
PROGRAMS = harness.BUILD / "tests/clients"
ONEAPI_LIBRARIES = Path(os.environ["FL_CLIENTS"], "oneapi/lib")
JULIA = Path(os.environ["FL_CLIENTS"], "julia/bin/julia")

NOWHERE, FIRST_DEVICE = 0b0000, 0b0011  # masks of the simulated driver's tiles

ADDS = re.compile(r"zeMemAlloc(Host|Device|Shared)|zeVirtualMem(Reserve|Map)")
REMOVES = re.compile(r"zeMemFree(Ext)?|zeVirtualMem(Free|Unmap)")


@dataclass
class Block:
    kind: str
    base: int
    size: int
    tiles: int = NOWHERE  # where it was resident last
    freed: bool = False


def driver_blocks(run):
    """Every range that the simulated driver made, in order."""
    blocks, live = [], {}
    for line in run.read("journal").splitlines():
        what, kind, base, size, tiles = line.split()
        if what == "add":
            live[kind, base] = Block(kind, int(base, 16), int(size))
            blocks.append(live[kind, base])
        live[kind, base].tiles = int(tiles, 16)
        live[kind, base].freed = what == "remove"
    return blocks


def successful_calls(run, names):
    return [call for call in run.events("call")
            if names.fullmatch(call["call"]) and call["result"] == 0]


class ClientCase(harness.Case):
    def client(self, *command, **variables):
        return self.layered(*command, FAULTLINE_LOG="trace", SIM_ZE_JOURNAL="journal", **variables)

    def assertTrackedOnce(self, run):
        """The layer saw each allocation and each free of the driver's, and none twice."""
        blocks = driver_blocks(run)
        self.assertTrue(blocks, run)
        self.assertEqual([(call["kind"], int(call["address"], 16), call["size"])
                          for call in successful_calls(run, ADDS)],
                         [(block.kind, block.base, block.size) for block in blocks])
        freed = [int(call["address"], 16) for call in successful_calls(run, REMOVES)]
        self.assertEqual(sorted(freed), sorted(block.base for block in blocks if block.freed))
