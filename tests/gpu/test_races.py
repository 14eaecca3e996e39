"""The checks for races are silent on correct programs. The casebook has the incorrect ones."""
import test_correct


class Silent(test_correct.Correct):
    variables = {"FAULTLINE_RACES": "on", "FAULTLINE_HOST_RACES": "on"}

    def streams(self, name, package="torch"):
        self.require(package)
        self.check(self.script("torch", "many_streams.py", name), HF_HUB_OFFLINE=1)

    def test_a_data_loader_with_pinned_batches(self):
        self.streams("data_loader", "torchvision")

    def test_ddp_over_gloo(self):
        self.streams("ddp_over_gloo")

    def test_fsdp_with_offloaded_parameters(self):
        self.streams("fsdp_with_offload")

    def test_llama_with_offloaded_activations(self):
        self.streams("llama", "transformers")

    def test_streams_that_share_a_tensor(self):
        self.streams("shared_tensor")

    def test_a_prefetcher(self):
        self.streams("prefetcher")

    def test_kernels_that_divide_one_array(self):
        self.check(self.compiled("programs/divided.cu", "-arch=native"))


test_correct.add_shards(Silent, "torch", "opinfo_samples")
test_correct.add_shards(Silent, "numba", "numba_suite")
