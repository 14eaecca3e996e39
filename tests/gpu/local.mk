# Tests for a real NVIDIA GPU. Those that need only the driver also run on the simulated one.
if HAVE_CUDA
check_PROGRAMS += tests/gpu/driver-behaviour
TESTS += tests/gpu/driver-behaviour-simulated.py

tests_gpu_driver_behaviour_SOURCES = tests/gpu/driver-behaviour.c tests/gpu/memory.h \
	tests/gpu/faults.c tests/gpu/faults.h tests/gpu/spy.c tests/gpu/spy.h
tests_gpu_driver_behaviour_CPPFLAGS = -D_GNU_SOURCE $(CUDA_CPPFLAGS)
tests_gpu_driver_behaviour_LDFLAGS = -export-dynamic $(LINK_CUDA)
tests_gpu_driver_behaviour_DEPENDENCIES = $(sim_cuda)
endif

EXTRA_DIST += tests/gpu/driver-behaviour-simulated.py
