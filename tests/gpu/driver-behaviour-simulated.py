"""Runs driver-behaviour against the simulated libcuda."""
import os

build = os.environ["FL_BUILD"]
os.environ["LD_LIBRARY_PATH"] = os.path.join(build, "tests/sim/cuda/.libs")
os.execl(os.path.join(build, "tests/gpu/driver-behaviour"), "driver-behaviour")
