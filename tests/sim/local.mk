EXTRA_DIST += tests/sim/bus.h

include tests/sim/ze/local.mk
include tests/sim/cuda/local.mk
include tests/sim/torch/local.mk
