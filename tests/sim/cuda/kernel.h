/* The simulated kernel driver: a library that defines ioctl under a symbol version of its own, so
 * that only libcuda's import binds to it. Thread-safe. The layouts are those of NVIDIA's nvos.h. */
#ifndef SIM_CUDA_KERNEL_H
#define SIM_CUDA_KERNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

struct rm_free {
    uint32_t client, parent, object, status;
};

struct rm_control {
    uint32_t client, object, command, flags;
    uint64_t params;
    uint32_t size, status;
};

struct rm_alloc {
    uint32_t client, parent, object, class;
    uint64_t params, rights;
    uint32_t size, flags, status;
};

#define RM_FREE _IOWR('F', 0x29, struct rm_free)
#define RM_CONTROL _IOWR('F', 0x2a, struct rm_control)
#define RM_ALLOC _IOWR('F', 0x2b, struct rm_alloc)

enum {
    RM_CLASS_DEBUGGER = 0x83de,
    RM_CLASS_CHANNEL = 0xc86f,
    RM_CLASS_GROUP = 0xa06c
};
enum {
    RM_READ_DEBUGGER_FAULTS = 0x83de0328,
    RM_READ_CHANNEL_FAULT = 0x906f0106
};

struct rm_debugger_faults {
    struct {
        uint64_t address;
        uint32_t type, access;
    } faults[4];
    uint32_t count;
};

struct rm_channel_fault {
    uint32_t high, low, type;
    char name[32];
    uint64_t shaders[7];
};

#define FAULT_PDE 0U
#define FAULT_READ_ONLY 6U
#define FAULT_NOT_MMU 0xffffffffU

struct fault {
    uint64_t address;
    uint32_t type;
    bool write, copy_engine;
};

/* What the hardware does, and so no ioctl. catch_up lets the GPU run before a query is answered. */
void sim_kernel_attach(void (*catch_up)(void));
void sim_kernel_raise(uint32_t debugger, uint32_t channel, int device, const struct fault *fault);

#endif
