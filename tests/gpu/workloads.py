"""Small programs on real frameworks, which know nothing of faultline. Usage: workloads.py NAME

Each prints one line that starts with "result", the same on every run.
"""
import sys


def train(model, optimizer, batch):
    optimizer.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


def torch_training():
    import torch
    torch.manual_seed(1)
    layers = [torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 10)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    losses = []
    for rows in (64, 8192, 100, 16384):
        losses.append(train(model, optimizer, torch.randn(rows, 256, device="cuda")))
        torch.cuda.empty_cache()
    return losses


def torch_graph():
    import torch
    source = torch.ones(1 << 20, device="cuda")
    (source * 2).sum()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = (source * 2).sum()
    totals = []
    for value in (1, 2, 3):
        source.fill_(value)
        graph.replay()
        totals.append(total.item())
    return totals


def torch_stale_graph():
    """Has a bug: the graph keeps the address of a tensor that is then released."""
    import torch
    cache = torch.ones(64 << 20, device="cuda")  # allocates
    cache.sum()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = cache.sum()
    graph.replay()
    torch.cuda.synchronize()
    del cache
    torch.cuda.empty_cache()  # releases
    graph.replay()
    torch.cuda.synchronize()
    return total.item()


def nccl():
    import torch
    import torch.distributed as dist
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    values = torch.arange(1024, device="cuda")
    dist.all_reduce(values)
    total = values.sum().item()
    dist.destroy_process_group()
    return total


def cupy_pooled():
    import cupy
    totals = [int((cupy.arange(size) * 3).sum()) for size in (1, 77, 1000, 1 << 22)]
    cupy.get_default_memory_pool().free_all_blocks()
    return totals


def cupy_without_pool():
    import cupy
    cupy.cuda.set_allocator(None)
    return cupy_pooled()


def cupy_off_by_one():
    """Has a bug: one thread too many writes."""
    import cupy
    cupy.cuda.set_allocator(None)
    fill = cupy.RawKernel('extern "C" __global__ void fill(float *out, int count)'
                          '{ if (threadIdx.x <= count) out[threadIdx.x] = 1; }', "fill")
    values = cupy.zeros(100, cupy.float32)  # is overrun
    fill((1,), (128,), (values, cupy.int32(values.size)))
    cupy.cuda.Device().synchronize()
    return float(values.get().sum())


def jax_jit():
    import jax
    values = jax.device_put(jax.numpy.arange(4096), jax.devices("gpu")[0])
    return int(jax.jit(lambda x: (x * 3).sum())(values))


def numba_kernel():
    import numpy
    if not hasattr(numpy, "row_stack"):  # NumPy dropped this alias, and Numba still wants it
        numpy.row_stack = numpy.vstack
    from numba import cuda

    @cuda.jit
    def triple(values):
        values[cuda.grid(1)] *= 3

    values = cuda.to_device(numpy.arange(1 << 16))
    triple[256, 256](values)
    return int(values.copy_to_host().sum())


if __name__ == "__main__":
    print("result", globals()[sys.argv[1]]())
