/* Every way in which the tests make a GPU fault, real or simulated. A fault ends the context, so
 * each needs a process of its own. */
#ifndef TESTS_GPU_FAULTS_H
#define TESTS_GPU_FAULTS_H

#include <cuda.h>

enum culprit {
    KERNEL_READ,
    KERNEL_WRITE,
    COPY_ENGINE,
    NOT_A_PAGE_FAULT
};

struct planted_fault {
    const char *name;
    CUdeviceptr (*plant)(void); /* submits the bad work, and returns the address it will touch */
    CUresult result;            /* of the next synchronization */
    enum culprit culprit;
};

/* Ends with a row that has no name. */
extern const struct planted_fault planted_faults[];

#endif
