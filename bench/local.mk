# BENCH names the benchmarks to run; BENCH=--help lists them.
.PHONY: bench-gpu bench-programs
RUN_BENCH = FL_BUILD='$(abs_top_builddir)' $(PYTHON) -B $(srcdir)/bench/run.py
EXTRA_DIST += bench/compare.py bench/gpu.py bench/run.py bench/torch_step.py

check_LTLIBRARIES += bench/libempty.la
bench_libempty_la_SOURCES = bench/empty.c
bench_libempty_la_LDFLAGS = -rpath /nowhere -avoid-version

if HAVE_CUDA
bench_programs = bench/gpu-calls
check_PROGRAMS += $(bench_programs)

bench_gpu_calls_SOURCES = bench/gpu-calls.c bench/bench.h
bench_gpu_calls_CPPFLAGS = $(AM_CPPFLAGS) -D_GNU_SOURCE
bench_gpu_calls_CFLAGS = $(AM_CFLAGS) -fPIC
bench_gpu_calls_LDFLAGS = $(LINK_CUDA)
bench_gpu_calls_DEPENDENCIES = $(sim_cuda)

bench-programs: all-am bench/libempty.la $(bench_programs)

bench-gpu: bench-programs
	@$(RUN_BENCH) gpu $(BENCH) || test $$? = 77
else
bench-gpu bench-programs:
	@echo 'skipped: faultline was configured without CUDA'
endif

# report and explain over thousands of records. SCALE_FLAGS=--help lists the options.
EXTRA_PROGRAMS += bench/read-parts
CLEANFILES += bench/read-parts
EXTRA_DIST += bench/scale.py

.PHONY: bench-scale
bench-scale: all sim examples bench/read-parts
	$(PYTHON) -B $(srcdir)/bench/scale.py --build . $(SCALE_FLAGS)
