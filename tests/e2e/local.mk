EXTRA_DIST += tests/e2e/harness.py

job_tests = \
	tests/e2e/test_doctor_gpus.py \
	tests/e2e/test_doctor.py tests/e2e/test_man.py tests/e2e/test_report.py tests/e2e/test_trace.py
TESTS += $(job_tests)
EXTRA_DIST += $(job_tests) tests/e2e/programs/churn.py

command_tests = tests/e2e/test_explain.py tests/e2e/test_explain_logs.py \
	tests/e2e/test_explain_blame.py tests/e2e/test_explain_sanitizer.py \
	tests/e2e/test_explain_runs.py tests/e2e/test_mpi.py tests/e2e/test_run.py \
	tests/e2e/test_symbolize.py
TESTS += $(command_tests)
EXTRA_DIST += $(command_tests) tests/e2e/forge.py tests/e2e/mpi-job.c

# The layer's tests play scenarios: in a program or a plugin that links the drivers, or in a plugin
# that opens them. libtool makes a shared library only when it is given an -rpath.
check_PROGRAMS += tests/e2e/scenario tests/e2e/load
check_LTLIBRARIES += tests/e2e/linked.la tests/e2e/unlinked.la

scenarios = \
	tests/e2e/programs/api.c \
	tests/e2e/programs/endings.c \
	tests/e2e/programs/faults.c \
	tests/e2e/programs/frees.c \
	tests/e2e/programs/guarded.c \
	tests/e2e/programs/mappings.c \
	tests/e2e/programs/scenario.c tests/e2e/programs/scenario.h \
	tests/e2e/programs/stacks.c \
	tests/e2e/programs/workers.c
scenario_cflags = $(AM_CFLAGS) -D_GNU_SOURCE -g -fvisibility=hidden
scenario_plugin = -module -avoid-version -rpath /nowhere
scenario_libs =
if HAVE_CUDA
scenarios += \
	tests/e2e/programs/cuda-contexts.c \
	tests/e2e/programs/cuda-memory.c \
	tests/e2e/programs/on-cuda.c tests/e2e/programs/on-cuda.h
endif
if HAVE_ZE
scenario_libs += $(ZE_LIBS)
scenarios += \
	tests/e2e/programs/on-ze.c tests/e2e/programs/on-ze.h \
	tests/e2e/programs/ze-guarded.c \
	tests/e2e/programs/ze-memory.c \
	tests/e2e/programs/ze-residency.c
if HAVE_CUDA
scenarios += tests/e2e/programs/both.c
endif
endif

tests_e2e_scenario_SOURCES = tests/e2e/programs/main.c $(scenarios)
tests_e2e_scenario_CFLAGS = $(scenario_cflags) -DLINKED
tests_e2e_scenario_LDFLAGS = $(LINK_CUDA)
tests_e2e_scenario_LDADD = $(scenario_libs)
tests_e2e_scenario_DEPENDENCIES = $(sim_cuda)

tests_e2e_linked_la_SOURCES = $(scenarios)
tests_e2e_linked_la_CFLAGS = $(scenario_cflags) -DLINKED
tests_e2e_linked_la_LDFLAGS = $(scenario_plugin) $(LINK_CUDA)
tests_e2e_linked_la_LIBADD = $(scenario_libs)
tests_e2e_linked_la_DEPENDENCIES = $(sim_cuda)

tests_e2e_unlinked_la_SOURCES = $(scenarios)
tests_e2e_unlinked_la_CFLAGS = $(scenario_cflags)
tests_e2e_unlinked_la_LDFLAGS = $(scenario_plugin)

tests_e2e_load_SOURCES = tests/e2e/programs/load.c

layer_tests = \
	tests/e2e/test_api.py \
	tests/e2e/test_backward.py \
	tests/e2e/test_deep_bind.py \
	tests/e2e/test_disks.py \
	tests/e2e/test_double_map.py \
	tests/e2e/test_faults.py \
	tests/e2e/test_findings.py \
	tests/e2e/test_guard.py \
	tests/e2e/test_hot_stacks.py \
	tests/e2e/test_log.py \
	tests/e2e/test_manual.py \
	tests/e2e/test_many_stacks.py \
	tests/e2e/test_paths.py \
	tests/e2e/test_pruning.py \
	tests/e2e/test_record.py \
	tests/e2e/test_residency.py \
	tests/e2e/test_routes.py \
	tests/e2e/test_stacks.py \
	tests/e2e/test_workers.py
TESTS += $(layer_tests)
EXTRA_DIST += $(layer_tests) tests/e2e/scenarios.py \
	tests/e2e/programs/autograd.cc tests/e2e/programs/backward.py \
	tests/e2e/programs/framework.c tests/e2e/programs/model.c \
	tests/e2e/programs/probing.py tests/e2e/programs/layers.py tests/e2e/programs/lines.py \
	tests/e2e/programs/cache.cc tests/e2e/programs/call_trees.py tests/e2e/programs/train.py

check_LTLIBRARIES += tests/e2e/libtorch_probe.la
tests_e2e_libtorch_probe_la_SOURCES = tests/e2e/programs/probe.c
tests_e2e_libtorch_probe_la_LDFLAGS = -avoid-version -rpath /nowhere
tests_e2e_libtorch_probe_la_LIBADD = libcore.la

# What test_dumps.py preloads to count the searches of a cubin.
check_LTLIBRARIES += tests/e2e/cubin_opens.la
tests_e2e_cubin_opens_la_SOURCES = tests/e2e/programs/cubin_opens.c
tests_e2e_cubin_opens_la_CPPFLAGS = -D_GNU_SOURCE
tests_e2e_cubin_opens_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_e2e_cubin_opens_la_LIBADD = -ldl

# What test_doctor.py preloads to make this machine look like another.
check_LTLIBRARIES += tests/e2e/machine.la
tests_e2e_machine_la_SOURCES = tests/e2e/programs/machine.c
tests_e2e_machine_la_CPPFLAGS = -D_GNU_SOURCE -U_FORTIFY_SOURCE
tests_e2e_machine_la_LDFLAGS = -module -avoid-version -rpath /nowhere

TESTS += tests/e2e/test_ipc.py tests/e2e/test_samples.py
EXTRA_DIST += tests/e2e/test_ipc.py tests/e2e/programs/share.py \
	tests/e2e/test_samples.py tests/e2e/records

# Programs in Python on the simulated CUDA driver, whose marked lines the reports must name.
marked_tests = \
	tests/e2e/test_borrowed.py \
	tests/e2e/test_deep.py \
	tests/e2e/test_graphs.py \
	tests/e2e/test_growth.py \
	tests/e2e/test_journal.py \
	tests/e2e/test_launches.py \
	tests/e2e/test_dumps.py \
	tests/e2e/test_operators.py \
	tests/e2e/test_pointers.py \
	tests/e2e/test_strays.py \
	tests/e2e/test_mistakes.py \
	tests/e2e/test_host_races.py \
	tests/e2e/test_missing_waits.py \
	tests/e2e/test_races.py \
	tests/e2e/test_random_programs.py \
	tests/e2e/test_runs.py \
	tests/e2e/test_secrets.py \
	tests/e2e/test_streams.py \
	tests/e2e/test_pools.py \
	tests/e2e/test_tensors.py \
	tests/e2e/test_waits.py \
	tests/e2e/test_wrappers.py
TESTS += $(marked_tests)
EXTRA_DIST += $(marked_tests) tests/e2e/marks.py \
	tests/e2e/programs/borrowed.py \
	tests/e2e/programs/conflicts.py \
	tests/e2e/programs/frameworks.py \
	tests/e2e/programs/graphs.py \
	tests/e2e/programs/growth.py \
	tests/e2e/programs/guarded_pools.py \
	tests/e2e/programs/guarded_tensors.py \
	tests/e2e/programs/journal.py \
	tests/e2e/programs/launches.py \
	tests/e2e/programs/operators.py \
	tests/e2e/programs/pointers.py \
	tests/e2e/programs/mistakes.py \
	tests/e2e/programs/pinned.py \
	tests/e2e/programs/races.py \
	tests/e2e/programs/pools.py \
	tests/e2e/programs/sanitized.py \
	tests/e2e/programs/streams.py \
	tests/e2e/programs/strays.py \
	tests/e2e/programs/tensors.py \
	tests/e2e/programs/waits.py \
	tests/e2e/programs/wrappers.py

if HAVE_CUDA
check_PROGRAMS += tests/e2e/kernel-fault
tests_e2e_kernel_fault_SOURCES = tests/e2e/programs/kernel-fault.c
tests_e2e_kernel_fault_CFLAGS = $(AM_CFLAGS) -g -O0
tests_e2e_kernel_fault_LDFLAGS = $(LINK_CUDA)
tests_e2e_kernel_fault_LDADD = -ldl -lpthread
tests_e2e_kernel_fault_DEPENDENCIES = $(sim_cuda)

check_PROGRAMS += tests/e2e/host-races
tests_e2e_host_races_SOURCES = tests/e2e/programs/host-races.c
tests_e2e_host_races_CFLAGS = $(AM_CFLAGS) -D_GNU_SOURCE -g -O0
tests_e2e_host_races_LDFLAGS = $(LINK_CUDA)
tests_e2e_host_races_LDADD = -ldl -lpthread
tests_e2e_host_races_DEPENDENCIES = $(sim_cuda)
endif
cuda_driver_tests = \
	tests/e2e/test_cubin.py \
	tests/e2e/test_cuda_driver.py \
	tests/e2e/test_cuda_queries.py \
	tests/e2e/test_exact.py
TESTS += $(cuda_driver_tests)
EXTRA_DIST += $(cuda_driver_tests) tests/e2e/cubins tests/e2e/clues.py tests/e2e/kernel_fault.py

# The same on the simulated Level Zero driver.
marked_ze_tests = \
	tests/e2e/test_ze_driver.py \
	tests/e2e/test_ze_launches.py \
	tests/e2e/test_ze_waits.py
TESTS += $(marked_ze_tests)
EXTRA_DIST += $(marked_ze_tests) \
	tests/e2e/programs/ze.py \
	tests/e2e/programs/ze_conflicts.py \
	tests/e2e/programs/ze_driver.py \
	tests/e2e/programs/ze_launches.py \
	tests/e2e/programs/ze_waits.py

# In test suites.
suite_tests = \
	tests/e2e/test_endings.py \
	tests/e2e/test_gate.py \
	tests/e2e/test_leaks.py \
	tests/e2e/test_marks.py \
	tests/e2e/test_pytest.py \
	tests/e2e/test_run_sanitizer.py \
	tests/e2e/test_suppressions.py
TESTS += $(suite_tests)
EXTRA_DIST += $(suite_tests) tests/e2e/programs/leaks.py tests/e2e/programs/ranges.py \
	tests/e2e/programs/compute-sanitizer tests/e2e/programs/suite.py

if HAVE_CUDA
check_LTLIBRARIES += tests/e2e/nvtx.la
tests_e2e_nvtx_la_SOURCES = tests/e2e/programs/nvtx.c
tests_e2e_nvtx_la_CPPFLAGS = $(CUDA_CPPFLAGS)
tests_e2e_nvtx_la_LDFLAGS = -avoid-version -module -rpath /nowhere
tests_e2e_nvtx_la_LIBADD = -ldl
endif
