# Tests for a real NVIDIA GPU. Those that need only the driver also run on the simulated one.
check_LTLIBRARIES += tests/gpu/libhold.la
tests_gpu_libhold_la_SOURCES = tests/gpu/hold.c
tests_gpu_libhold_la_CPPFLAGS = -D_GNU_SOURCE
tests_gpu_libhold_la_LDFLAGS = -rpath /nowhere -avoid-version

if HAVE_CUDA
gpu_programs = tests/gpu/double-map tests/gpu/driver-behaviour tests/gpu/fault tests/gpu/guarded
check_PROGRAMS += $(gpu_programs)
TESTS += tests/gpu/simulated.py

tests_gpu_double_map_SOURCES = tests/gpu/double-map.c tests/gpu/memory.h
tests_gpu_double_map_LDFLAGS = $(LINK_CUDA)
tests_gpu_double_map_DEPENDENCIES = $(sim_cuda)

tests_gpu_driver_behaviour_SOURCES = tests/gpu/driver-behaviour.c \
	tests/gpu/faults.c tests/gpu/faults.h tests/gpu/spy.c tests/gpu/spy.h
tests_gpu_driver_behaviour_CPPFLAGS = -D_GNU_SOURCE $(CUDA_CPPFLAGS)
tests_gpu_driver_behaviour_LDFLAGS = -export-dynamic $(LINK_CUDA)
tests_gpu_driver_behaviour_DEPENDENCIES = $(sim_cuda)

tests_gpu_fault_SOURCES = tests/gpu/fault.c tests/gpu/faults.c
tests_gpu_fault_LDFLAGS = $(LINK_CUDA)
tests_gpu_fault_DEPENDENCIES = $(sim_cuda)

tests_gpu_guarded_SOURCES = tests/gpu/guarded.c
tests_gpu_guarded_LDFLAGS = $(LINK_CUDA)
tests_gpu_guarded_DEPENDENCIES = $(sim_cuda)

gpu-programs: all-am $(gpu_programs) tests/gpu/libhold.la

# GPU_TESTS holds the runner's arguments; GPU_TESTS=--help lists them.
check-gpu: gpu-programs
	@FL_BUILD='$(abs_top_builddir)' NVCC='$(NVCC)' $(PYTHON) -B $(srcdir)/tests/gpu/run.py \
		$(GPU_TESTS) || test $$? = 77

# The checks for races, on other projects' own tests and on other correct programs.
check-races:
	@$(MAKE) $(AM_MAKEFLAGS) check-gpu GPU_TESTS=test_races
else
check-gpu check-races:
	@echo 'skipped: faultline was configured without CUDA'
endif

EXTRA_DIST += \
	tests/gpu/blame.py \
	tests/gpu/harness.py \
	tests/gpu/marked_lines.py \
	tests/gpu/programs \
	tests/gpu/run.py \
	tests/gpu/sharing.py \
	tests/gpu/simulated.py \
	tests/gpu/static-cudart.cu \
	tests/gpu/test_clients.py \
	tests/gpu/test_correct.py \
	tests/gpu/test_deep.py \
	tests/gpu/test_doctor.py \
	tests/gpu/test_double_map.py \
	tests/gpu/test_driver.py \
	tests/gpu/test_exact.py \
	tests/gpu/test_faults.py \
	tests/gpu/test_first_call.py \
	tests/gpu/test_guard.py \
	tests/gpu/test_kernels.py \
	tests/gpu/test_operators.py \
	tests/gpu/test_races.py \
	tests/gpu/test_suites.py \
	tests/gpu/test_tensors.py \
	tests/gpu/workloads.py
