"""Real frameworks give their usual results and no finding, and the layer sees their memory."""
from harness import Case

PLAIN = {"cuMemAlloc"}
MAPPED = {"cuMemMap"}
POOLED = {"cuMemAllocAsync", "cuMemAllocFromPoolAsync"}


class Clients(Case):
    def check(self, command, *kinds_of_call, **variables):
        usual = self.bare(command, **variables)
        self.assertSucceeded(usual)
        run = self.layered(command, **variables)
        self.assertQuiet(run)
        self.assertEqual(run.said["result"], usual.said["result"])

        seen = {call["call"] for call in run.events("call") if call.get("size")}
        for calls in kinds_of_call:
            self.assertTrue(calls & seen, f"none of {calls} is among the traced calls, {seen}")

    def check_torch(self, name, calls, allocator):
        self.check(self.workload("torch", name), calls, PYTORCH_CUDA_ALLOC_CONF=allocator)

    def test_pytorch_trains_with_its_default_allocator(self):
        self.check_torch("torch_training", PLAIN, "backend:native")

    def test_pytorch_trains_with_expandable_segments(self):
        self.check_torch("torch_training", MAPPED, "expandable_segments:True")

    def test_pytorch_trains_with_stream_ordered_allocation(self):
        self.check_torch("torch_training", POOLED, "backend:cudaMallocAsync")

    def test_pytorch_replays_a_graph(self):
        self.check_torch("torch_graph", PLAIN, "backend:native")

    def test_pytorch_replays_a_graph_that_allocates(self):
        self.check_torch("torch_graph", POOLED, "backend:cudaMallocAsync")

    def test_nccl_reduces(self):
        self.check(self.workload("torch", "nccl"), MAPPED)

    def test_cupy_computes(self):
        self.check(self.workload("cupy", "cupy_pooled"), PLAIN)

    def test_jax_computes(self):
        # By default JAX takes most of the device, and other tests are using it.
        self.check(self.workload("jax", "jax_jit"), PLAIN | MAPPED,
                   XLA_PYTHON_CLIENT_PREALLOCATE="false")

    def test_numba_computes(self):
        self.check(self.workload("numba", "numba_kernel"), PLAIN)

    def test_the_static_runtime_computes(self):
        self.check(self.static_cudart(), PLAIN, POOLED, {"cuMemAllocHost", "cuMemHostAlloc"})
