/* struct vendor for CUDA. */
#include "hostile.h"

#include "../../examples/cuda-kernels.h"
#include "../sim/cuda/control.h"

static CUcontext context;
static CUfunction read_byte;

static void open_device(void)
{
    context = use_device(0);
    read_byte = load_kernel("read_byte");
}

static CUdeviceptr map(size_t size)
{
    const CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    const CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle physical;
    CUdeviceptr base;

    CHECK(cuMemAddressReserve(&base, size, 0, 0, 0));
    CHECK(cuMemCreate(&physical, size, &properties, 0));
    CHECK(cuMemMap(base, size, 0, physical, 0));
    CHECK(cuMemSetAccess(base, size, &access, 1));
    CHECK(cuMemRelease(physical));
    return base;
}

static struct block allocate(enum faultline_kind kind, size_t size)
{
    CUdeviceptr base = 0;
    void *host = NULL;

    CHECK(cuCtxSetCurrent(context));
    if (kind == FAULTLINE_KIND_HOST)
        CHECK(cuMemAllocHost(&host, size));
    else if (kind == FAULTLINE_KIND_SHARED)
        CHECK(cuMemAllocManaged(&base, size, CU_MEM_ATTACH_GLOBAL));
    else if (kind == FAULTLINE_KIND_MAPPING)
        base = map(size);
    else
        CHECK(cuMemAlloc(&base, size));
    return (struct block){.base = host ? host : (void *)base, .size = size, .kind = kind};
}

static int release(struct block block)
{
    CUdeviceptr base = (CUdeviceptr)block.base;

    CHECK(cuCtxSetCurrent(context));
    if (block.kind == FAULTLINE_KIND_HOST)
        return cuMemFreeHost(block.base);
    if (block.kind != FAULTLINE_KIND_MAPPING)
        return cuMemFree(base);
    CHECK(cuMemUnmap(base, block.size));
    return cuMemAddressFree(base, block.size);
}

static int touch(const void *address)
{
    CHECK(cuCtxSetCurrent(context));
    CHECK(launch(read_byte, NULL, (CUdeviceptr)address, 0));
    return cuCtxSynchronize();
}

static size_t list(struct block *blocks, size_t capacity)
{
    static const enum faultline_kind kinds[SIM_CUDA_RESERVATION] = {
        [SIM_CUDA_DEVICE] = FAULTLINE_KIND_DEVICE,
        [SIM_CUDA_HOST] = FAULTLINE_KIND_HOST,
        [SIM_CUDA_MANAGED] = FAULTLINE_KIND_SHARED,
        [SIM_CUDA_MAPPING] = FAULTLINE_KIND_MAPPING,
    };
    size_t total = sim_cuda_ranges(NULL, 0), count = 0;
    struct sim_cuda_range *ranges = calloc(total + 1, sizeof *ranges);

    REQUIRE(ranges && sim_cuda_ranges(ranges, total) == total);
    for (const struct sim_cuda_range *range = ranges; range < ranges + total; range++)
        if (range->kind != SIM_CUDA_RESERVATION && count++ < capacity)
            *blocks++ = (struct block){(char *)range->base, range->size, kinds[range->kind], NULL};
    free(ranges);
    return count;
}

static int cycle(size_t size)
{
    CUdeviceptr base;
    CUresult result = cuCtxSetCurrent(context);

    result = result ? result : cuMemAlloc(&base, size);
    return (int)(result ? result : cuMemFree(base));
}

const struct vendor vendor = {
    FAULTLINE_PLATFORM_CUDA, open_device, allocate, release, touch, list, cycle,
};
