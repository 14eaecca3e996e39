#include "intercept/ze/memory.h"

#include "guard/guard.h"
#include "guard/red_zone.h"
#include "intercept/ze/context.h"
#include "intercept/ze/device.h"
#include "intercept/ze/guard.h"
#include "track/allocate.h"
#include "track/race.h"
#include "track/release.h"

/* The last two come from allocation calls too, with the extensions below. */
#define FREEABLE \
    (FL_KIND(HOST) | FL_KIND(DEVICE) | FL_KIND(SHARED) | FL_KIND(EXTERNAL) | FL_KIND(REGISTERED))

/* ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC, which older headers lack. */
#define WRAPS_SYSTEM_MEMORY 0x00020037

struct fl_memory fl_ze_memory(struct fl_call *call, unsigned kind, ze_context_handle_t context,
                              ze_device_handle_t device, uint64_t size)
{
    call->op.context = (uintptr_t)context;
    return (struct fl_memory){.size = size,
                              .context = (uintptr_t)context,
                              .device = (int16_t)fl_ze_ordinal(device),
                              .kind = (uint8_t)kind};
}

/* With some extensions an allocation is an import, whose address may well be known already. */
static bool track_as_import(struct fl_call *call, struct fl_memory *range, const void *desc,
                            void **pointer)
{
    for (const ze_base_desc_t *at = desc; at; at = at->pNext) {
        if (at->stype == ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD ||
            (int)at->stype == WRAPS_SYSTEM_MEMORY) {
            range->kind = (int)at->stype == WRAPS_SYSTEM_MEMORY ? FAULTLINE_KIND_REGISTERED
                                                                : FAULTLINE_KIND_EXTERNAL;
            range->base = (uintptr_t)*pointer;
            fl_track_alias(&call->op, *range);
            return true;
        }
    }
    return false;
}

/* Like fl_track_attempt, with imports and residency. */
static bool try_again(struct fl_call *call, struct fl_attempts *attempts, int *result,
                      void **pointer, const void *desc, ze_device_handle_t owner)
{
    if (*result == ZE_RESULT_SUCCESS && track_as_import(call, &attempts->range, desc, pointer))
        return false;
    if (fl_track_attempt(&call->op, attempts, result, pointer))
        return true;
    if (*result == ZE_RESULT_SUCCESS)
        fl_ze_force_residency(call, &attempts->range, owner);
    return false;
}

ze_result_t fl_ze_alloc_host(struct fl_call *call, ze_context_handle_t context,
                             const ze_host_mem_alloc_desc_t *host, size_t size, size_t alignment,
                             void **pointer)
{
    struct fl_attempts attempts = {
        .range = fl_ze_memory(call, FAULTLINE_KIND_HOST, context, NULL, size)};
    /* An extension may import or export the memory, whose size must then stay. */
    uint64_t zone = host && !host->pNext ? fl_red_zone_size(&attempts.range) : 0;
    int result;

    do
        result = FL_FORWARD(call, zeMemAllocHost, context, host, size + zone, alignment, pointer);
    while (try_again(call, &attempts, &result, pointer, host, NULL));
    if (zone && result == ZE_RESULT_SUCCESS)
        fl_ze_red_zone_begin(&attempts.range, NULL);
    return result;
}

ze_result_t fl_ze_alloc_device(struct fl_call *call, ze_context_handle_t context,
                               const ze_device_mem_alloc_desc_t *desc, size_t size,
                               size_t alignment, ze_device_handle_t device, void **pointer)
{
    struct fl_attempts attempts = {
        .range = fl_ze_memory(call, FAULTLINE_KIND_DEVICE, context, device, size)};
    int result;

    if (fl_guard_is_on() && fl_ze_guard(call, attempts.range, desc, alignment, device, pointer))
        return ZE_RESULT_SUCCESS;
    do
        result =
            FL_ALLOCATE(call, zeMemAllocDevice, context, desc, size, alignment, device, pointer);
    while (try_again(call, &attempts, &result, pointer, desc, device));
    return result;
}

ze_result_t fl_ze_alloc_shared(struct fl_call *call, ze_context_handle_t context,
                               const ze_device_mem_alloc_desc_t *desc,
                               const ze_host_mem_alloc_desc_t *host, size_t size, size_t alignment,
                               ze_device_handle_t device, void **pointer)
{
    struct fl_attempts attempts = {
        .range = fl_ze_memory(call, FAULTLINE_KIND_SHARED, context, device, size)};
    uint64_t zone = device && desc && !desc->pNext && host && !host->pNext
                        ? fl_red_zone_size(&attempts.range)
                        : 0;
    int result;

    do
        result = FL_ALLOCATE(call, zeMemAllocShared, context, desc, host, size + zone, alignment,
                             device, pointer);
    while (try_again(call, &attempts, &result, pointer, desc, device));
    if (zone && result == ZE_RESULT_SUCCESS)
        fl_ze_red_zone_begin(&attempts.range, device);
    return result;
}

/* A free that waits for the GPU is safe, unless it is a pool's. With its cache on, the pool would
 * have handed the memory out again without any wait.
 */
static bool races(struct fl_call *call, const struct fl_release *release)
{
    return fl_options()->races && (!release->flags || (release->before.flags & FL_RANGE_POOLED)) &&
           fl_race_check(&call->op, release, 0);
}

/* Given a wrong pointer into a guarded block, the driver would free the mapping under it. */
static ze_result_t free_guarded(struct fl_call *call, const struct fl_release *release, bool raced)
{
    if (!fl_guard_serves(release))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    if (!raced)
        return (ze_result_t)fl_guard_free(&call->op, release);
    fl_guard_free_raced(release);
    return ZE_RESULT_SUCCESS;
}

/* Returns false if guard mode has done the free, which then gave `result`. */
static bool begin_free(struct fl_call *call, struct fl_release *release, ze_result_t *result)
{
    bool raced;

    fl_track_release_begin(&call->op, release);
    raced = races(call, release);
    fl_red_zone_end(&call->op, release);
    if (!fl_guard_holds(release))
        return true;
    *result = free_guarded(call, release, raced);
    return false;
}

/* `owner` is a context, or for an imported pointer a driver. */
ze_result_t fl_ze_release(struct fl_call *call, void *owner, const void *pointer, uint32_t kinds)
{
    bool imported = kinds == FL_KIND(REGISTERED);
    struct fl_release release = {
        .address = (uintptr_t)pointer, .kinds = kinds, .uncounted = imported};
    ze_result_t result;

    call->op.context = imported ? 0 : (uintptr_t)owner;
    if (begin_free(call, &release, &result))
        result = FL_FORWARD(call, ze_result_t(void *, const void *), owner, pointer);
    fl_track_release_end(&call->op, &release, (int)result);
    return result;
}

ze_result_t fl_ze_free(struct fl_call *call, ze_context_handle_t context, void *pointer)
{
    return fl_ze_release(call, context, pointer, FREEABLE);
}

ze_result_t fl_ze_free_ext(struct fl_call *call, ze_context_handle_t context,
                           const ze_memory_free_ext_desc_t *desc, void *pointer)
{
    struct fl_release release = {.address = (uintptr_t)pointer, .kinds = FREEABLE};
    ze_result_t result;

    if (desc && (desc->freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE))
        release.flags = FL_RANGE_BLOCKING;
    else if (desc && (desc->freePolicy & ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE))
        release.flags = FL_RANGE_DEFERRED;
    call->op.context = (uintptr_t)context;
    if (begin_free(call, &release, &result))
        result = FL_FORWARD(call, zeMemFreeExt, context, desc, pointer);
    fl_track_release_end(&call->op, &release, (int)result);
    return result;
}

/* A handle starts with a file descriptor, which MPICH replaces by the importer's own. So the key
 * keeps that apart, in the bits that fl_platform's ipc_local_bits names.
 */
static uint64_t key_of(const ze_ipc_mem_handle_t *handle)
{
    uint32_t descriptor;

    memcpy(&descriptor, handle->data, sizeof descriptor);
    return (fl_hash_bytes(handle->data + sizeof descriptor, sizeof *handle - sizeof descriptor) | 1)
               << 32 |
           descriptor;
}

ze_result_t fl_ze_ipc_exported(struct fl_call *call, const void *pointer,
                               const ze_ipc_mem_handle_t *handle, ze_result_t result)
{
    /* Even if it works, the importer of a guarded block would get the mapping's start. */
    if (!fl_guard_note_export(&call->op, (uintptr_t)pointer, (int)result) &&
        result == ZE_RESULT_SUCCESS)
        fl_track_exported(&call->op, (uintptr_t)pointer, key_of(handle));
    return result;
}

/* There is a handle for each tile. With a count of 0, the call only asks how many. */
ze_result_t fl_ze_ipc_export_tiles(struct fl_call *call, ze_context_handle_t context,
                                   const void *pointer, uint32_t *count,
                                   ze_ipc_mem_handle_t *handles)
{
    bool wanted = handles && count && *count;
    ze_result_t result = FL_FORWARD(call, ze_result_t(void *, const void *, uint32_t *, void *),
                                    context, pointer, count, handles);

    return wanted && *count ? fl_ze_ipc_exported(call, pointer, handles, result) : result;
}

void fl_ze_ipc_opened(struct fl_call *call, ze_context_handle_t context, ze_device_handle_t device,
                      const ze_ipc_mem_handle_t *handle, const void *pointer)
{
    struct fl_memory range = fl_ze_memory(call, FAULTLINE_KIND_IPC, context, device, 0);
    void *base;
    size_t size;

    /* The call gives no size, and perhaps an interior pointer. */
    if (FL_ZE(address_range, context, pointer, &base, &size) != ZE_RESULT_SUCCESS)
        return;
    range.base = (uintptr_t)base;
    range.size = size;
    range.ipc_key = key_of(handle);
    fl_track_alias(&call->op, range);
}

ze_result_t fl_ze_import(struct fl_call *call, void *driver, void *pointer, size_t size)
{
    struct fl_memory range = fl_ze_memory(call, FAULTLINE_KIND_REGISTERED, NULL, NULL, size);
    ze_result_t result =
        FL_FORWARD(call, ze_result_t(void *, void *, size_t), driver, pointer, size);

    range.base = (uintptr_t)pointer;
    fl_op_about(&call->op, range.kind, range.base, size);
    /* Intel's driver has a result for each way in which two imports can overlap. */
    if (result == ZE_RESULT_SUCCESS)
        fl_track_alias(&call->op, range);
    else if (result == ZE_RESULT_ERROR_OVERLAPPING_REGIONS ||
             result == ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE ||
             result == ZE_RESULT_ERROR_INVALID_SIZE)
        fl_track_double_register(&call->op, 0, (int)result);
    return result;
}
