/* What the null driver takes for a CUfunction. Its parameters are a pointer and a struct. */
#ifndef NULL_DRIVER_H
#define NULL_DRIVER_H

#include <cuda.h>

struct null_kernel {
    size_t struct_size;
};

/* Counts the queries and copies that the layer may make at any call. */
extern unsigned long null_driver_calls;

#endif
