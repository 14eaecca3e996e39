if HAVE_ZE
ze_examples = examples/ze-double-map examples/ze-host-loop examples/ze-use-after-free
check_PROGRAMS += $(ze_examples)
examples_ze_double_map_LDADD = $(ZE_LIBS)
examples_ze_host_loop_LDADD = $(ZE_LIBS)
examples_ze_use_after_free_LDADD = $(ZE_LIBS)

.PHONY: examples
examples: $(ze_examples)
endif
EXTRA_DIST += examples/ze-common.h examples/ze-kernels.cl examples/ze-kernels.h
