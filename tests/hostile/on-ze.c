/* struct vendor for Level Zero. */
#include "hostile.h"

#include "../../examples/ze-common.h"
#include "../sim/ze/control.h"

static struct gpu gpu;
static ze_kernel_handle_t read_indirect;

static void open_device(void)
{
    gpu = open_gpu();
    read_indirect = find_kernel(&gpu, "read_indirect");
}

static void *map(size_t size, ze_physical_mem_handle_t *physical)
{
    ze_physical_mem_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = size};
    void *base;

    CHECK(zeVirtualMemReserve(gpu.context, NULL, size, &base));
    CHECK(zePhysicalMemCreate(gpu.context, gpu.device, &desc, physical));
    CHECK(zeVirtualMemMap(gpu.context, base, size, *physical, 0,
                          ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE));
    return base;
}

static struct block allocate(enum faultline_kind kind, size_t size)
{
    const ze_device_mem_alloc_desc_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ze_physical_mem_handle_t physical = NULL;
    void *base;

    if (kind == FAULTLINE_KIND_HOST)
        CHECK(zeMemAllocHost(gpu.context, &host, size, 0, &base));
    else if (kind == FAULTLINE_KIND_SHARED)
        CHECK(zeMemAllocShared(gpu.context, &device, &host, size, 0, gpu.device, &base));
    else if (kind == FAULTLINE_KIND_MAPPING)
        base = map(size, &physical);
    else
        CHECK(zeMemAllocDevice(gpu.context, &device, size, 0, gpu.device, &base));
    return (struct block){base, size, kind, physical};
}

static int release(struct block block)
{
    if (block.kind != FAULTLINE_KIND_MAPPING)
        return zeMemFree(gpu.context, block.base);
    CHECK(zeVirtualMemUnmap(gpu.context, block.base, block.size));
    CHECK(zePhysicalMemDestroy(gpu.context, block.physical));
    return zeVirtualMemFree(gpu.context, block.base, block.size);
}

/* A fault aborts inside the driver. */
static int touch(const void *address)
{
    CHECK(zeKernelSetArgumentValue(read_indirect, 0, sizeof address, &address));
    run_kernel(&gpu, read_indirect, 1);
    return 0;
}

static size_t list(struct block *blocks, size_t capacity)
{
    static const enum faultline_kind kinds[SIM_ZE_IMPORTED + 1] = {
        [SIM_ZE_DEVICE] = FAULTLINE_KIND_DEVICE,
        [SIM_ZE_HOST] = FAULTLINE_KIND_HOST,
        [SIM_ZE_SHARED] = FAULTLINE_KIND_SHARED,
        [SIM_ZE_MAPPING] = FAULTLINE_KIND_MAPPING,
    };
    size_t total = SIM_ZE(ranges)(NULL, 0), count = 0;
    struct sim_ze_range *ranges = calloc(total + 1, sizeof *ranges);

    REQUIRE(ranges && SIM_ZE(ranges)(ranges, total) == total);
    for (const struct sim_ze_range *range = ranges; range < ranges + total; range++)
        if (range->kind != SIM_ZE_RESERVATION && count++ < capacity)
            *blocks++ = (struct block){(char *)range->base, range->size, kinds[range->kind], NULL};
    free(ranges);
    return count;
}

static int cycle(size_t size)
{
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *base;
    ze_result_t result = zeMemAllocDevice(gpu.context, &desc, size, 0, gpu.device, &base);

    return (int)(result ? result : zeMemFree(gpu.context, base));
}

const struct vendor vendor = {
    FAULTLINE_PLATFORM_LEVEL_ZERO, open_device, allocate, release, touch, list, cycle,
};
