"""Intel's real driver, NEO, in its mode without a GPU, with two devices and under both loaders."""
import re

import harness
from clients import ONEAPI_LIBRARIES, PROGRAMS

WITHOUT_A_GPU = {
    "ZE_ENABLE_ALT_DRIVERS": None,
    "NEOReadDebugKeys": 1,
    "SetCommandStreamReceiver": 1,
    "ProductFamilyOverride": "pvc",
    "CreateMultipleRootDevices": 2,
}


class Neo(harness.Case):
    def assertAgreement(self, **variables):
        run = self.layered(PROGRAMS / "neo-client", **WITHOUT_A_GPU, **variables)
        self.assertSucceeded(run)
        inside, outside, disagreements = map(int, re.findall(r"\d+", run.stdout))
        self.assertGreater(min(inside, outside), 10000)
        self.assertEqual(disagreements, 0)
        self.assertEqual(run.findings, [])

    def test_the_map_agrees_with_the_driver_under_the_systems_loader(self):
        self.assertAgreement()

    def test_the_map_agrees_with_the_driver_under_the_newer_loader(self):
        self.assertAgreement(LD_LIBRARY_PATH=ONEAPI_LIBRARIES)

    def test_the_map_agrees_when_the_loader_wraps_handles(self):
        self.assertAgreement(ZE_ENABLE_LOADER_INTERCEPT=1)
        self.assertAgreement(ZE_ENABLE_LOADER_INTERCEPT=1, LD_LIBRARY_PATH=ONEAPI_LIBRARIES)


if __name__ == "__main__":
    harness.main()
