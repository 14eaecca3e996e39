"""A worker that trains a 2-layer transformer, for a short burst at each line of its input.

It first prints what it is, as JSON, and then the median step of each burst in milliseconds. Its
argument is how many more steps to take before all that.
"""
import ctypes
import json
import os
import statistics
import sys
import time
from typing import Callable, Tuple

import torch

BURST_SECONDS = 0.03


def make_step() -> Tuple[Callable[[], float], int]:
    """Also gives the address of a tensor."""
    torch.manual_seed(1)
    layer = torch.nn.TransformerEncoderLayer(512, 8, dropout=0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch, wanted = torch.randn(2, 32, 128, 512).cuda()

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch), wanted)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step, batch.data_ptr()


def state_of(address: int) -> str:
    query = getattr(ctypes.CDLL(None), "faultline_query", None)
    words = (ctypes.c_uint32 * 8)()  # struct faultline_range, up to its flags
    if not query or query(ctypes.c_void_p(address), words, ctypes.c_size_t(ctypes.sizeof(words))):
        return "untracked"
    return "guarded" if words[7] & 1 else "tracked"


def burst(step: Callable[[], float]) -> float:
    times = [time.perf_counter()]
    while times[-1] - times[0] < BURST_SECONDS:
        step()
        times.append(time.perf_counter())
    return statistics.median(end - start for start, end in zip(times, times[1:])) * 1e3


def main() -> None:
    torch.set_num_threads(1)
    step, address = make_step()
    losses = [step() for _ in range(3)]
    for _ in range(int(sys.argv[1])):
        step()
    # Every worker gets the same cores, since cores differ.
    cores = sorted(os.sched_getaffinity(0))[-4::2]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores)
    print(json.dumps({"loss": losses[-1], "state": state_of(address)}), flush=True)
    for _ in sys.stdin:
        print(burst(step), flush=True)


if __name__ == "__main__":
    main()
