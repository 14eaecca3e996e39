/* Copies and fills. Their ranges are checked at the call, and translated when they run. */
#include "sim.h"

enum side {
    DEVICE,
    ANY
};

static bool is_usable(uint64_t address, size_t size, enum side side)
{
    return range_holding(address) ? ranges_cover(address, size) : side == ANY && address;
}

static CUresult copy(uint64_t to, enum side to_side, uint64_t from, enum side from_side,
                     size_t size, CUstream stream)
{
    bool captured = stream_capture(stream); /* a graph's own memory does not exist yet */
    struct work work = {.run = run_copy,
                        .address = to,
                        .argument = from,
                        .size = size,
                        .to_pageable = to_side == ANY && !range_holding(to),
                        .from_pageable = from_side == ANY && !range_holding(from)};

    if (size && !captured && !(is_usable(to, size, to_side) && is_usable(from, size, from_side)))
        return CUDA_ERROR_INVALID_VALUE;

    CUresult result = stream_submit(stream, &work);
    if (!result && !captured && (work.to_pageable || work.from_pageable))
        return work_drain(stream_context(stream));
    return result;
}

static CUresult then_wait(CUresult result)
{
    return result ? result : work_drain(context_current());
}

STREAM_CALL(cuMemcpy, _ptds, 4000, HEALTHY, (CUdeviceptr to, CUdeviceptr from, size_t size),
            (to, from, size))
{
    return then_wait(copy(to, ANY, from, ANY, size, NULL));
}

STREAM_CALL(cuMemcpyHtoD_v2, _ptds, 3020, HEALTHY, (CUdeviceptr to, const void *from, size_t size),
            (to, from, size))
{
    return then_wait(copy(to, DEVICE, (uintptr_t)from, ANY, size, NULL));
}

STREAM_CALL(cuMemcpyDtoH_v2, _ptds, 3020, HEALTHY, (void *to, CUdeviceptr from, size_t size),
            (to, from, size))
{
    return then_wait(copy((uintptr_t)to, ANY, from, DEVICE, size, NULL));
}

STREAM_CALL(cuMemcpyDtoD_v2, _ptds, 3020, HEALTHY, (CUdeviceptr to, CUdeviceptr from, size_t size),
            (to, from, size))
{
    return copy(to, DEVICE, from, DEVICE, size, NULL);
}

STREAM_CALL(cuMemcpyAsync, _ptsz, 4000, HEALTHY,
            (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
            (to, from, size, stream))
{
    return copy(to, ANY, from, ANY, size, stream);
}

STREAM_CALL(cuMemcpyHtoDAsync_v2, _ptsz, 3020, HEALTHY,
            (CUdeviceptr to, const void *from, size_t size, CUstream stream),
            (to, from, size, stream))
{
    return copy(to, DEVICE, (uintptr_t)from, ANY, size, stream);
}

STREAM_CALL(cuMemcpyDtoHAsync_v2, _ptsz, 3020, HEALTHY,
            (void *to, CUdeviceptr from, size_t size, CUstream stream), (to, from, size, stream))
{
    return copy((uintptr_t)to, ANY, from, DEVICE, size, stream);
}

STREAM_CALL(cuMemcpyDtoDAsync_v2, _ptsz, 3020, HEALTHY,
            (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream),
            (to, from, size, stream))
{
    return copy(to, DEVICE, from, DEVICE, size, stream);
}

static CUresult fill(uint64_t to, uint32_t value, unsigned width, size_t count, CUstream stream)
{
    struct work work = {
        .run = run_fill, .address = to, .argument = value, .size = count * width, .width = width};

    if (to % width || (count && !stream_capture(stream) && !ranges_cover(to, work.size)))
        return CUDA_ERROR_INVALID_VALUE;
    return stream_submit(stream, &work);
}

/* A fill of device memory never waits; one of memory that the host can read does. */
static CUresult fill_in_order(uint64_t to, uint32_t value, unsigned width, size_t count)
{
    CUresult result = fill(to, value, width, count, NULL);
    const struct range *range = range_holding(to);

    return range && is_host_kind(range->kind) ? then_wait(result) : result;
}

#define FILL_CALLS(name, type)                                                               \
    STREAM_CALL(name##_v2, _ptds, 3020, HEALTHY, (CUdeviceptr to, type value, size_t count), \
                (to, value, count))                                                          \
    {                                                                                        \
        return fill_in_order(to, value, sizeof value, count);                                \
    }                                                                                        \
    STREAM_CALL(name##Async, _ptsz, 3020, HEALTHY,                                           \
                (CUdeviceptr to, type value, size_t count, CUstream stream),                 \
                (to, value, count, stream))                                                  \
    {                                                                                        \
        return fill(to, value, sizeof value, count, stream);                                 \
    }

FILL_CALLS(cuMemsetD8, unsigned char)
FILL_CALLS(cuMemsetD16, unsigned short)
FILL_CALLS(cuMemsetD32, unsigned)
