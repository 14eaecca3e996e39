/* Allocates and frees at random on two devices, and after each change compares faultline_query
 * with the driver's own answers, for pointers in, beside and formerly in the blocks. */
#include "../../examples/ze-common.h"

#include <dlfcn.h>
#include <faultline.h>
#include <stdbool.h>

#define DEVICES 2
#define BLOCKS 200
#define CHANGES 2000
#define PROBES 50 /* after each change */

static struct block {
    char *base; /* kept after the free, for stale pointers */
    size_t size;
    bool live;
} blocks[BLOCKS];

static ze_context_handle_t context;
static ze_device_handle_t devices[DEVICES];
static __typeof__(&faultline_query) query;
static unsigned inside, outside, disagreements;

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void open_devices(void)
{
    ze_context_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_driver_handle_t driver;
    uint32_t count = 1;

    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zeDriverGet(&count, &driver));
    count = DEVICES;
    CHECK(zeDeviceGet(driver, &count, devices));
    if (count < DEVICES) {
        fprintf(stderr, "the driver has %u devices, not %d\n", count, DEVICES);
        exit(1);
    }
    CHECK(zeContextCreate(driver, &desc, &context));
}

static void allocate(struct block *block)
{
    ze_host_mem_alloc_desc_t on_host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ze_device_mem_alloc_desc_t on_device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_device_handle_t device = devices[below(DEVICES)];
    size_t size = 1 + below((size_t)1 << below(23));
    void *ptr;

    switch (below(3)) {
    case 0:
        CHECK(zeMemAllocHost(context, &on_host, size, 0, &ptr));
        break;
    case 1:
        CHECK(zeMemAllocDevice(context, &on_device, size, 0, device, &ptr));
        break;
    default:
        CHECK(zeMemAllocShared(context, &on_device, &on_host, size, 0, device, &ptr));
    }
    *block = (struct block){ptr, size, true};
}

static struct faultline_range ask_driver(const void *ptr)
{
    static const uint32_t kinds[] = {
        [ZE_MEMORY_TYPE_HOST] = FAULTLINE_KIND_HOST,
        [ZE_MEMORY_TYPE_DEVICE] = FAULTLINE_KIND_DEVICE,
        [ZE_MEMORY_TYPE_SHARED] = FAULTLINE_KIND_SHARED,
    };
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    struct faultline_range range = {.device = FAULTLINE_NO_DEVICE};
    ze_device_handle_t device = NULL;

    if (zeMemGetAddressRange(context, ptr, &range.base, &range.size) != ZE_RESULT_SUCCESS)
        return range;
    CHECK(zeMemGetAllocProperties(context, ptr, &properties, &device));
    range.kind = kinds[properties.type];
    for (int i = 0; i < DEVICES; i++)
        if (device == devices[i])
            range.device = i;
    return range;
}

static void print_range(const char *who, const struct faultline_range *range)
{
    fprintf(stderr, "  %s: %zu bytes at %p, kind %u, device %d\n", who, range->size, range->base,
            range->kind, range->device);
}

static void compare(const void *ptr)
{
    struct faultline_range driver = ask_driver(ptr), layer = {.device = FAULTLINE_NO_DEVICE};

    if (query(ptr, &layer, sizeof layer) == 0)
        inside++;
    else
        outside++;
    if (layer.base == driver.base && layer.size == driver.size && layer.kind == driver.kind &&
        layer.device == driver.device)
        return;
    if (disagreements++ < 10) {
        fprintf(stderr, "%p:\n", ptr);
        print_range("driver", &driver);
        print_range("layer", &layer);
    }
}

static void probe(const struct block *block)
{
    const size_t offsets[] = {-1, 0, block->size - 1, block->size, below(2 * block->size)};

    compare((void *)((uintptr_t)block->base + offsets[below(sizeof offsets / sizeof *offsets)]));
}

int main(void)
{
    query = (__typeof__(query))dlsym(RTLD_DEFAULT, "faultline_query");
    if (!query) {
        fprintf(stderr, "the layer is not preloaded\n");
        return 1;
    }
    srandom(1);
    open_devices();
    for (int i = 0; i < BLOCKS; i++)
        allocate(&blocks[i]);
    for (int change = 0; change < CHANGES; change++) {
        struct block *block = &blocks[below(BLOCKS)];

        if (block->live) {
            CHECK(zeMemFree(context, block->base));
            block->live = false;
        } else {
            allocate(block);
        }
        for (int i = 0; i < PROBES; i++)
            probe(&blocks[below(BLOCKS)]);
    }
    printf("%u inside, %u outside, %u disagreements\n", inside, outside, disagreements);
    return disagreements != 0;
}
