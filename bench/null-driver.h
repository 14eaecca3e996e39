/* What the null driver takes for a CUfunction. Its parameters are a pointer and a struct. */
#ifndef NULL_DRIVER_H
#define NULL_DRIVER_H

#include <cuda.h>

/* From here to twice as high, it calls an address the device's. */
#define NULL_SEGMENT ((CUdeviceptr)1 << 45)

struct null_kernel {
    size_t struct_size;
};

/* Counts the queries and copies that the layer may make at any call. */
extern unsigned long null_driver_calls;

#endif
