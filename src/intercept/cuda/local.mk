if HAVE_CUDA
libfaultline_la_SOURCES += \
	src/intercept/cuda/assertion.c src/intercept/cuda/assertion.h \
	src/intercept/cuda/capture.c src/intercept/cuda/capture.h \
	src/intercept/cuda/context.c src/intercept/cuda/context.h \
	src/intercept/cuda/context_state.c src/intercept/cuda/context_state.h \
	src/intercept/cuda/driver.c src/intercept/cuda/driver.h \
	src/intercept/cuda/events.c src/intercept/cuda/events.h \
	src/intercept/cuda/dump.c src/intercept/cuda/dump.h \
	src/intercept/cuda/dump_file.c src/intercept/cuda/dump_file.h \
	src/intercept/cuda/exact.c src/intercept/cuda/exact.h \
	src/intercept/cuda/fault.c src/intercept/cuda/fault.h \
	src/intercept/cuda/graph.c src/intercept/cuda/graph.h \
	src/intercept/cuda/guard.c src/intercept/cuda/guard.h \
	src/intercept/cuda/guard_cupy.c src/intercept/cuda/guard_cupy.h \
	src/intercept/cuda/guard_ipc.c src/intercept/cuda/guard_ipc.h \
	src/intercept/cuda/guard_pytorch.c \
	src/intercept/cuda/guard_queries.c src/intercept/cuda/guard_queries.h \
	src/intercept/cuda/guard_tensors.c src/intercept/cuda/guard_tensors.h \
	src/intercept/cuda/guarded_pools.c src/intercept/cuda/guarded_pools.h \
	src/intercept/cuda/hooks.def \
	src/intercept/cuda/instruction.c src/intercept/cuda/instruction.h \
	src/intercept/cuda/kernels.c src/intercept/cuda/kernels.h \
	src/intercept/cuda/memory.c src/intercept/cuda/memory.h \
	src/intercept/cuda/pool.c src/intercept/cuda/pool.h \
	src/intercept/cuda/private.c src/intercept/cuda/private.h \
	src/intercept/cuda/relay-entry.S \
	src/intercept/cuda/relay.c src/intercept/cuda/relay.h \
	src/intercept/cuda/report.c src/intercept/cuda/report.h \
	src/intercept/cuda/results.h \
	src/intercept/cuda/rm.h \
	src/intercept/cuda/rm_query.c src/intercept/cuda/rm_query.h \
	src/intercept/cuda/rm_watch.c src/intercept/cuda/rm_watch.h \
	src/intercept/cuda/streams.c src/intercept/cuda/streams.h \
	src/intercept/cuda/tasks.c src/intercept/cuda/tasks.h \
	src/intercept/cuda/vendor.c \
	src/intercept/cuda/virtual.c src/intercept/cuda/virtual.h \
	src/intercept/cuda/work.c src/intercept/cuda/work.h
else
libfaultline_la_SOURCES += src/intercept/cuda/left_out.c
endif
