/* Unified shared memory, imported host pointers, and residency. */
#include "sim.h"

#define ERROR_ADDRESS_NOT_FOUND 0x78000021 /* newer than the oldest headers */

static ze_result_t allocate(enum sim_ze_kind kind, ze_context_handle_t context,
                            ze_device_handle_t device, size_t size, size_t alignment, void **ptr)
{
    if (!context || (kind == SIM_ZE_DEVICE && !device))
        return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
    if (!ptr)
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    if (size == 0 || size > SIM_MEMORY)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    if (alignment & (alignment - 1) || alignment > SIM_SLAB)
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;

    struct sim_range *block = sim_range_allocate(kind, size, alignment);
    if (!block)
        return kind == SIM_ZE_HOST ? ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                                   : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    block->context = context;
    block->device = device;
    *ptr = (void *)block->base;
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeMemAllocHost(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc,
                               size_t size, size_t alignment, void **ptr)
{
    SIM_CALL(zeMemAllocHost);
    return allocate(SIM_ZE_HOST, context, NULL, size, alignment, ptr);
}

ze_result_t sim_zeMemAllocDevice(ze_context_handle_t context,
                                 const ze_device_mem_alloc_desc_t *desc, size_t size,
                                 size_t alignment, ze_device_handle_t device, void **ptr)
{
    SIM_CALL(zeMemAllocDevice);
    return allocate(SIM_ZE_DEVICE, context, device, size, alignment, ptr);
}

ze_result_t sim_zeMemAllocShared(ze_context_handle_t context,
                                 const ze_device_mem_alloc_desc_t *device_desc,
                                 const ze_host_mem_alloc_desc_t *host_desc, size_t size,
                                 size_t alignment, ze_device_handle_t device, void **ptr)
{
    SIM_CALL(zeMemAllocShared);
    return allocate(SIM_ZE_SHARED, context, device, size, alignment, ptr);
}

/* An interior pointer frees the whole block. If that is pooled, it succeeds and frees nothing. */
static ze_result_t release(uint64_t address)
{
    struct sim_range *block = sim_range_holding(SIM_BLOCKS, address);

    if (!block || block->kind == SIM_ZE_MAPPING)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (sim_is_pooled(block) && address != block->base)
        return ZE_RESULT_SUCCESS;
    if (block->kind == SIM_ZE_IPC)
        sim_ipc_remove(block);
    else
        sim_range_remove(block);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeMemFree(ze_context_handle_t context, void *ptr)
{
    SIM_CALL(zeMemFree);
    return release((uintptr_t)ptr);
}

ze_result_t sim_zeMemFreeExt(ze_context_handle_t context, const ze_memory_free_ext_desc_t *desc,
                             void *ptr)
{
    SIM_CALL(zeMemFreeExt);
    if (sim_options.free_waits && desc->freePolicy)
        sim_run_all_queues();
    return release((uintptr_t)ptr);
}

ze_result_t sim_zeMemGetAllocProperties(ze_context_handle_t context, const void *ptr,
                                        ze_memory_allocation_properties_t *properties,
                                        ze_device_handle_t *device)
{
    static const ze_memory_type_t types[] = {
        [SIM_ZE_HOST] = ZE_MEMORY_TYPE_HOST,      [SIM_ZE_DEVICE] = ZE_MEMORY_TYPE_DEVICE,
        [SIM_ZE_SHARED] = ZE_MEMORY_TYPE_SHARED,  [SIM_ZE_IPC] = ZE_MEMORY_TYPE_DEVICE,
        [SIM_ZE_MAPPING] = ZE_MEMORY_TYPE_DEVICE,
    };

    SIM_CALL(zeMemGetAllocProperties);
    const struct sim_range *range = sim_range_holding(SIM_BLOCKS, (uintptr_t)ptr);

    properties->type = range ? types[range->kind] : ZE_MEMORY_TYPE_UNKNOWN;
    if (!range)
        return ZE_RESULT_SUCCESS;
    properties->id = range->id;
    properties->pageSize = range->kind == SIM_ZE_HOST ? SIM_PAGE : SIM_GRANULE;
    if (device)
        *device = range->device;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_range(enum sim_tree tree, const void *ptr, void **base, size_t *size)
{
    const struct sim_range *range = sim_range_holding(tree, (uintptr_t)ptr);

    if (!range)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (base)
        *base = (void *)range->base;
    if (size)
        *size = range->size;
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeMemGetAddressRange(ze_context_handle_t context, const void *ptr, void **base,
                                     size_t *size)
{
    SIM_CALL(zeMemGetAddressRange);
    return get_range(SIM_BLOCKS, ptr, base, size) ? ERROR_ADDRESS_NOT_FOUND : ZE_RESULT_SUCCESS;
}

ze_result_t sim_zexDriverGetHostPointerBaseAddress(ze_driver_handle_t driver, void *ptr,
                                                   void **base)
{
    SIM_CALL(zexDriverGetHostPointerBaseAddress);
    return get_range(SIM_IMPORTS, ptr, base, NULL);
}

/* Importing again what is wholly imported succeeds and is not counted: one release ends it. */
ze_result_t sim_zexDriverImportExternalPointer(ze_driver_handle_t driver, void *ptr, size_t size)
{
    SIM_CALL(zexDriverImportExternalPointer);
    uint64_t base = (uintptr_t)ptr;
    const struct sim_range *first = sim_range_holding(SIM_IMPORTS, base);
    const struct sim_range *last = sim_range_holding(SIM_IMPORTS, base + size - 1);

    if (!ptr || size == 0)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (first && last)
        return first == last ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OVERLAPPING_REGIONS;
    if (first || last)
        return first ? ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE : ZE_RESULT_ERROR_INVALID_SIZE;
    sim_range_add(SIM_ZE_IMPORTED, base, size);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zexDriverReleaseImportedPointer(ze_driver_handle_t driver, void *ptr)
{
    SIM_CALL(zexDriverReleaseImportedPointer);
    struct sim_range *range = sim_range_holding(SIM_IMPORTS, (uintptr_t)ptr);

    if (!range)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    sim_range_remove(range);
    return ZE_RESULT_SUCCESS;
}

/* Residency belongs to the whole block, whichever part of it a call names. */
static ze_result_t set_resident(ze_device_handle_t device, void *ptr, size_t size, bool resident)
{
    struct sim_range *range = sim_memory_at(ptr);

    if (!device)
        return ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
    if (!range || size > range->base + range->size - (uintptr_t)ptr)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (resident) {
        range->resident |= device->tiles;
    } else {
        range->resident &= ~device->tiles;
        range->evicted_at = sim_tick();
    }
    sim_range_journal("residency", range);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeContextMakeMemoryResident(ze_context_handle_t context, ze_device_handle_t device,
                                            void *ptr, size_t size)
{
    SIM_CALL(zeContextMakeMemoryResident);
    return set_resident(device, ptr, size, true);
}

ze_result_t sim_zeContextEvictMemory(ze_context_handle_t context, ze_device_handle_t device,
                                     void *ptr, size_t size)
{
    SIM_CALL(zeContextEvictMemory);
    return set_resident(device, ptr, size, false);
}
