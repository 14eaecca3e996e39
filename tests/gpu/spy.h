/* Watches libcuda's ioctls, and asks the kernel driver about faults, independently of the layer.
 * One thread may ask, while no context is being created or destroyed. */
#ifndef TESTS_GPU_SPY_H
#define TESTS_GPU_SPY_H

#include "../sim/cuda/kernel.h"

struct testimony {
    int debuggers, channels; /* that exist */
    int refusals;
    int faulted_channels;
    struct rm_debugger_faults debugger;
    struct rm_channel_fault channel; /* the first that has a fault */
};

/* Only the first answer about a channel can be trusted to have the address. */
struct testimony spy_ask(void);

#endif
