"""Writes records by hand, for jobs that one machine cannot run: many hosts, restarts, exact times.

The layouts are those of src/record/format.h. Times are in seconds since boot.
"""
import struct

CUDA, LEVEL_ZERO = 1, 2
DEVICE, IPC = 1, 7
PAGE, NO_ADDRESS, OTHER = 1, 3, 4
EXPORTED = 1 << 9
BOOT = 1740830400  # 2025-03-01 12:00:00 UTC

_HEADER = struct.Struct("=8sIIiiII3Q4I3Q2I6Q24I16x")
_RANGE = struct.Struct("=QQ24x4xII4xHhBBBxQQ16s16s16x")
_FAULT = struct.Struct("=Q16sihBBB63s")
_RANGES, _HISTORY, _FAULTS = 0, 1, 9
_LIVE, _ENDED = 1, 4
_PYTHON_FRAME = 1 << 56


def _nanoseconds(seconds):
    return round(seconds * 1e9)


class Record:
    def __init__(self, pid, rank=-1, host="n1", started=100, ended=0, platform=CUDA):
        self.pid, self.rank, self.host, self.platform = pid, rank, host, platform
        self.started, self.ended = started, ended
        self.body = bytearray(_HEADER.size)
        self.lists = [0] * 24
        self.serial = 0

    def _block(self, items, previous=0):
        self.body += struct.pack("=II", previous, len(items))
        ref = len(self.body)
        self.body += items + bytes(-len(items) % 8)
        return ref

    def _string(self, text):
        return self._block(text.encode() + b"\0")

    def _append(self, index, item):
        self.lists[index] = self._block(item, self.lists[index])

    def _site(self, after, call, function):
        """A call `after` seconds into the run, from line 7 of a Python function."""
        frame = struct.pack("=QII", _PYTHON_FRAME | 7, self._string("app.py"),
                            self._string(function))
        return struct.pack("=QII", _nanoseconds(self.started + after), self._string(call),
                           self._block(frame))

    def allocate(self, base, size=1 << 20, at=1, by="build", freed_at=None, freed_by="drop",
                 kind=DEVICE, link=0, flags=0):
        self.serial += 1
        end = self._site(freed_at, "free", freed_by) if freed_at else b""
        self._append(_HISTORY if freed_at else _RANGES,
                     _RANGE.pack(base, size, 1, 1, flags, 0, self.platform, kind,
                                 _ENDED if freed_at else _LIVE, self.serial, link,
                                 self._site(at, "allocate", by), end))
        return self

    def fault(self, address=None, at=5, detail=""):
        kind = OTHER if detail else NO_ADDRESS if address is None else PAGE
        self._append(_FAULTS, _FAULT.pack(address or 0, self._site(at, "wait", "step"), 700, 0,
                                          self.platform, kind, 0, detail.encode()))
        return self

    def save(self, folder, version=1):
        host = self._string(self.host)
        started = _nanoseconds(self.started)
        _HEADER.pack_into(self.body, 0, b"FLRECORD", version, len(self.body), self.pid, self.rank,
                          0, 24, BOOT * 10**9 + started, started, _nanoseconds(self.ended),
                          host, 0, 0, 0, *[0] * 11, *self.lists)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self.host}.{self.pid}.{self.started}.flr"
        path.write_bytes(self.body)
        return path
