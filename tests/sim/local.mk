include tests/sim/ze/local.mk
