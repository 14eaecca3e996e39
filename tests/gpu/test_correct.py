"""Correct programs get no finding and no message. A subclass can run them in another mode."""
from blame import BlameCase
from harness import slow

SHARDS = 6


class Correct(BlameCase):
    faults = False
    variables = {}

    def check(self, command, **variables):
        # One compiler thread, or torch.compile starts a process on every core.
        run = self.play(command, TORCHINDUCTOR_COMPILE_THREADS=1, **self.variables, **variables)
        self.assertQuiet(run)
        self.assertIn("result", run.said)
        self.assertEqual([entry for entry in run.log if entry["level"] in ("warn", "error") or
                          entry["event"] == "out-of-memory"], [])

    def torch(self, name, **variables):
        self.check(self.script("torch", "correct_torch.py", name), **variables)

    def test_eager_training(self):
        self.torch("eager_training")

    def test_mixed_precision_training(self):
        self.torch("amp_training")

    def test_a_captured_training_step(self):
        self.torch("captured_training")

    def test_a_captured_training_step_with_expandable_segments(self):
        self.torch("captured_training", PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")

    @slow
    def test_torch_compile(self):
        self.torch("compiled_training")

    @slow
    def test_torch_compile_with_reduce_overhead(self):
        self.torch("reduce_overhead_training")

    def test_graphs_that_share_a_pool(self):
        self.torch("graphs_share_a_pool")

    def test_a_sleep_mode_that_maps_new_memory_under_a_graph(self):
        self.torch("sleep_mode")

    @slow
    def test_generate_with_a_static_cache(self):
        self.require("transformers")
        self.torch("generate_with_a_static_cache", HF_HUB_OFFLINE=1)

    def test_distributed_data_parallel(self):
        self.torch("distributed_training")

    def test_cudnn(self):
        self.torch("cudnn_training")

    def test_cusolver(self):
        self.torch("cusolver")

    def test_a_smaller_batch_after_running_out_of_memory(self):
        self.torch("smaller_batch_after_running_out")

    @slow
    def test_jax(self):
        self.check(self.script("jax", "correct_jax.py"))

    @slow
    def test_cupy(self):
        self.check(self.script("cupy", "correct_cupy.py"))


def add_shards(case, package, program):
    """Divides another project's own tests among several of ours."""
    for shard in range(SHARDS):
        @slow
        def test(self, shard=shard):
            self.check(self.script(package, f"{program}.py", shard, SHARDS))
            self.assertGreater(int(self.runs[-1].said["result"]), 0, "nothing ran")
        setattr(case, f"test_{program}_{shard}", test)
