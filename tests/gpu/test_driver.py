"""The driver itself, without the layer."""
from harness import Case


class Driver(Case):
    def test_behaves_as_the_layer_assumes(self):
        run = self.bare(self.program("driver-behaviour"))
        print(*(line for line in run.stdout.splitlines() if not line.startswith("ok")), sep="\n")
        self.assertSucceeded(run)
