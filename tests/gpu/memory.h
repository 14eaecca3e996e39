/* Virtual memory on device 0 in few words, for the test programs. Any failure ends the program. */
#ifndef TESTS_GPU_MEMORY_H
#define TESTS_GPU_MEMORY_H

#include "../../examples/cuda-kernels.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GRANULE (2 * MIB)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline CUdeviceptr reserve(size_t size)
{
    CUdeviceptr base;

    CHECK(cuMemAddressReserve(&base, size, 0, 0, 0));
    return base;
}

static inline CUmemGenericAllocationHandle create(size_t size)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle handle;

    CHECK(cuMemCreate(&handle, size, &properties, 0));
    return handle;
}

static inline CUresult set_access(CUdeviceptr base, size_t size, CUmemAccess_flags flags)
{
    CUmemAccessDesc grant = {.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}, .flags = flags};

    return cuMemSetAccess(base, size, &grant, 1);
}

/* Maps new memory, readable and writable, and returns base. */
static inline CUdeviceptr map(CUdeviceptr base, size_t size)
{
    CHECK(cuMemMap(base, size, 0, create(size), 0));
    CHECK(set_access(base, size, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
    return base;
}

static inline CUstream new_stream(void)
{
    CUstream stream;

    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

#endif
