/* Reservations, physical memory and mappings, with NEO's checks in NEO's order. */
#include "sim.h"

#include <search.h>

struct _ze_physical_mem_handle_t {
    struct sim_store store;
    ze_device_handle_t device;
    unsigned mappings;
    bool destroyed; /* the object stays while mappings dangle from it */
};

static void *live_physical;

static int compare_pointers(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool is_live(ze_physical_mem_handle_t physical)
{
    return tfind(physical, &live_physical, compare_pointers) != NULL;
}

static uint64_t page_size(uint64_t size)
{
    return size >= SIM_SLAB ? SIM_SLAB : SIM_GRANULE;
}

static ze_result_t check_pages(const void *ptr, uint64_t size)
{
    if (sim_options.no_virtual_memory)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (size == 0 || size % page_size(size))
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
    return (uintptr_t)ptr % page_size(size) ? ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
                                            : ZE_RESULT_SUCCESS;
}

static struct sim_range *reservation_around(const void *ptr, uint64_t size)
{
    struct sim_range *range = sim_range_holding(SIM_RESERVATIONS, (uintptr_t)ptr);

    return range && size <= range->base + range->size - (uintptr_t)ptr ? range : NULL;
}

ze_result_t sim_zeVirtualMemQueryPageSize(ze_context_handle_t context, ze_device_handle_t device,
                                          size_t size, size_t *page)
{
    SIM_CALL(zeVirtualMemQueryPageSize);
    if (sim_options.no_virtual_memory)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    *page = page_size(size);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeVirtualMemReserve(ze_context_handle_t context, const void *hint, size_t size,
                                    void **ptr)
{
    SIM_CALL(zeVirtualMemReserve);
    if (sim_options.no_virtual_memory)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    if (size == 0 || size % SIM_PAGE)
        return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;

    struct sim_range *reservation = sim_range_allocate(SIM_ZE_RESERVATION, size, SIM_SLAB);
    if (!reservation)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    reservation->context = context;
    reservation->access = ZE_MEMORY_ACCESS_ATTRIBUTE_NONE;
    *ptr = (void *)reservation->base;
    return ZE_RESULT_SUCCESS;
}

/* The mappings stay, although the specification says that they go. */
ze_result_t sim_zeVirtualMemFree(ze_context_handle_t context, const void *ptr, size_t size)
{
    SIM_CALL(zeVirtualMemFree);
    struct sim_range *reservation = reservation_around(ptr, size);

    if (!reservation || reservation->size != size)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    sim_range_remove(reservation);
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zePhysicalMemCreate(ze_context_handle_t context, ze_device_handle_t device,
                                    ze_physical_mem_desc_t *desc,
                                    ze_physical_mem_handle_t *physical)
{
    SIM_CALL(zePhysicalMemCreate);
    ze_result_t result = check_pages(NULL, desc->size);

    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (desc->size > SIM_MEMORY)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    *physical = sim_new(sizeof **physical);
    (*physical)->store.size = desc->size;
    (*physical)->device = device;
    if (!tsearch(*physical, &live_physical, compare_pointers))
        sim_die("out of memory", "tsearch");
    return ZE_RESULT_SUCCESS;
}

/* Succeeds for any handle, and whether or not it is mapped. */
ze_result_t sim_zePhysicalMemDestroy(ze_context_handle_t context, ze_physical_mem_handle_t physical)
{
    SIM_CALL(zePhysicalMemDestroy);
    if (!is_live(physical))
        return ZE_RESULT_SUCCESS;
    tdelete(physical, &live_physical, compare_pointers);
    sim_store_release(&physical->store);
    physical->destroyed = true;
    if (physical->mappings == 0)
        free(physical);
    return ZE_RESULT_SUCCESS;
}

bool sim_mapping_dangles(const struct sim_range *mapping)
{
    return mapping->physical->destroyed;
}

void sim_mapping_remove(struct sim_range *mapping)
{
    if (--mapping->physical->mappings == 0 && mapping->physical->destroyed)
        free(mapping->physical);
    sim_range_remove(mapping);
}

static ze_result_t check_map(const void *ptr, size_t size, ze_physical_mem_handle_t physical,
                             size_t offset)
{
    ze_result_t result = check_pages(ptr, size);

    if (!is_live(physical))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (offset % page_size(offset))
        return ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
    if (offset > physical->store.size || size > physical->store.size - offset ||
        (sim_options.map_once && physical->mappings) || !reservation_around(ptr, size))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeVirtualMemMap(ze_context_handle_t context, const void *ptr, size_t size,
                                ze_physical_mem_handle_t physical, size_t offset,
                                ze_memory_access_attribute_t access)
{
    SIM_CALL(zeVirtualMemMap);
    ze_result_t result = check_map(ptr, size, physical, offset);

    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (access > ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY)
        return ZE_RESULT_ERROR_INVALID_ENUMERATION;

    /* The flags change before the check for a double map, which sees only an equal start. */
    struct sim_range *reservation = reservation_around(ptr, size);
    struct sim_range *mapping = sim_range_from(SIM_BLOCKS, (uintptr_t)ptr);
    reservation->access = access;
    if (mapping && mapping->base == (uintptr_t)ptr) {
        if (mapping->kind != SIM_ZE_MAPPING || mapping->reservation_id == reservation->id)
            return ZE_RESULT_ERROR_INVALID_ARGUMENT;
        sim_mapping_remove(mapping); /* left behind by an earlier reservation */
    }

    mapping = sim_range_add(SIM_ZE_MAPPING, (uintptr_t)ptr, size);
    mapping->context = context;
    mapping->device = physical->device;
    mapping->store = &physical->store;
    mapping->store_offset = offset;
    mapping->resident = physical->device ? physical->device->tiles : 0;
    mapping->access = access;
    mapping->physical = physical;
    mapping->reservation_id = reservation->id;
    physical->mappings++;
    return ZE_RESULT_SUCCESS;
}

/* The first mapping that starts in [from, end) and that a live reservation knows. */
static struct sim_range *next_mapping(uint64_t from, uint64_t end)
{
    for (struct sim_range *range; (range = sim_range_from(SIM_BLOCKS, from)) && range->base < end;
         from = range->base + 1) {
        const struct sim_range *reservation = sim_range_holding(SIM_RESERVATIONS, range->base);

        if (reservation && reservation->id == range->reservation_id)
            return range;
    }
    return NULL;
}

/* Succeeds even when it unmaps nothing. */
ze_result_t sim_zeVirtualMemUnmap(ze_context_handle_t context, const void *ptr, size_t size)
{
    SIM_CALL(zeVirtualMemUnmap);
    uint64_t from = (uintptr_t)ptr, end = from + (sim_options.unmap_first ? 1 : size);
    ze_result_t result = check_pages(ptr, size);

    if (result != ZE_RESULT_SUCCESS)
        return result;
    for (struct sim_range *mapping; (mapping = next_mapping(from, end));) {
        from = mapping->base + 1;
        if (sim_options.unmap_first || mapping->size <= end - mapping->base)
            sim_mapping_remove(mapping);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t sim_zeVirtualMemSetAccessAttribute(ze_context_handle_t context, const void *ptr,
                                               size_t size, ze_memory_access_attribute_t access)
{
    SIM_CALL(zeVirtualMemSetAccessAttribute);
    struct sim_range *reservation = reservation_around(ptr, size);
    uint64_t end = (uintptr_t)ptr + size;

    if (!reservation)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (access > ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY)
        return ZE_RESULT_ERROR_INVALID_ENUMERATION;
    reservation->access = access;
    for (struct sim_range *mapping = next_mapping((uintptr_t)ptr, end); mapping;
         mapping = next_mapping(mapping->base + 1, end))
        mapping->access = access;
    return ZE_RESULT_SUCCESS;
}

/* Gives the reservation's flags, which the latest map or change anywhere in it has set. */
ze_result_t sim_zeVirtualMemGetAccessAttribute(ze_context_handle_t context, const void *ptr,
                                               size_t size, ze_memory_access_attribute_t *access,
                                               size_t *extent)
{
    SIM_CALL(zeVirtualMemGetAccessAttribute);
    const struct sim_range *reservation = reservation_around(ptr, size);

    if (!reservation)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *access = reservation->access;
    *extent = reservation->size;
    return ZE_RESULT_SUCCESS;
}
