#include "intercept/ze/guard.h"

#include "announce/call.h"
#include "guard/census.h"
#include "guard/guard.h"
#include "guard/red_zone.h"
#include "intercept/ending.h"
#include "process/lock.h"
#include "track/capture.h"

#include <stdlib.h>
#include <utlist.h>

/* We can only wait for whole queues, and one may be waiting for the program's next call. */
#define MAX_WAIT UINT64_C(2000000000)

enum role {
    QUEUE,
    IMMEDIATE_LIST,
    OUR_LIST
};

struct queue {
    struct queue *next;
    void *context, *device, *handle;
    enum role role;
};

/* Under FL_LOCK_GUARD_QUEUES. It is held across our calls on a queue, since a list takes one thread
 * at a time, and must not be destroyed meanwhile.
 */
static struct {
    struct queue *first;
    bool incomplete;
} queues FL_PER_PROCESS;

static uint64_t page_size_for(const struct fl_guarded *block, uint64_t size)
{
    size_t page;

    return FL_ZE(page_size, block->context, block->device, size, &page) ? 0 : page;
}

/* Pages grow with the size, and the guards may take the reservation up to the next one. */
static uint64_t granule(const struct fl_guarded *block)
{
    uint64_t page = page_size_for(block, block->layout.size);

    return page ? page_size_for(block, fl_round_up(block->layout.size, page) + 2 * page) : 0;
}

static int reserve(const struct fl_guarded *block, uint64_t size, uint64_t *base)
{
    void *start = NULL;
    ze_result_t result = FL_ZE(reserve, block->context, NULL, size, &start);

    *base = (uintptr_t)start;
    return (int)result;
}

static void unreserve(const struct fl_guarded *block, uint64_t base, uint64_t size)
{
    FL_ZE(unreserve, block->context, (void *)base, size);
}

static int create(struct fl_guarded *block)
{
    ze_physical_mem_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC,
                                   .size = block->layout.mapped_size};
    ze_physical_mem_handle_t physical = NULL;
    ze_result_t result = FL_ZE(create, block->context, block->device, &desc, &physical);

    block->physical = (uintptr_t)physical;
    return (int)result;
}

static void destroy(const struct fl_guarded *block)
{
    FL_ZE(destroy, block->context, (void *)block->physical);
}

static int map(const struct fl_guarded *block)
{
    void *mapping = (void *)block->layout.mapping;
    ze_result_t result = FL_ZE(map, block->context, mapping, block->layout.mapped_size,
                               (void *)block->physical, 0, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE);

    /* A kernel's indirect access to device allocations need not extend to mappings. */
    if (result == ZE_RESULT_SUCCESS)
        result =
            FL_ZE(make_resident, block->context, block->device, mapping, block->layout.mapped_size);
    return (int)result;
}

static void unmap(const struct fl_guarded *block)
{
    FL_ZE(unmap, block->context, (void *)block->layout.mapping, block->layout.mapped_size);
}

static bool add_queue(struct queue queue)
{
    struct queue *copy = malloc(sizeof *copy);

    if (copy) {
        *copy = queue;
        LL_PREPEND(queues.first, copy);
    }
    return copy;
}

static ze_command_list_handle_t our_list(const struct fl_guarded *block)
{
    ze_command_queue_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                    .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    ze_command_list_handle_t list;

    for (const struct queue *queue = queues.first; queue; queue = queue->next)
        if (queue->role == OUR_LIST && queue->context == block->context &&
            queue->device == block->device)
            return queue->handle;
    if (FL_ZE(create_list, block->context, block->device, &desc, &list) != ZE_RESULT_SUCCESS)
        return NULL;
    if (add_queue((struct queue){NULL, block->context, block->device, list, OUR_LIST}))
        return list;
    FL_ZE(destroy_list, list);
    return NULL;
}

static int transfer(const struct fl_guarded *block, uint64_t address, uint8_t value, void *bytes,
                    size_t size)
{
    ze_result_t result = ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    ze_command_list_handle_t list;

    fl_lock(FL_LOCK_GUARD_QUEUES);
    list = our_list(block);
    if (list && bytes)
        result = FL_ZE(copy, list, bytes, (void *)address, size, NULL, 0, NULL);
    else if (list)
        result = FL_ZE(fill, list, (void *)address, &value, 1, size, NULL, 0, NULL);
    fl_unlock(FL_LOCK_GUARD_QUEUES);
    return (int)result;
}

/* A plain free waits for nothing. */
static int wait(const struct fl_guarded *block, const struct fl_op *op FL_UNUSED, uint16_t flags)
{
    uint64_t timeout = flags & FL_RANGE_BLOCKING ? MAX_WAIT : 0;
    bool idle;

    if (!(flags & (FL_RANGE_BLOCKING | FL_RANGE_DEFERRED)))
        return 0;
    fl_lock(FL_LOCK_GUARD_QUEUES);
    /* A wait on a list that is capturing would break its capture. */
    idle = !queues.incomplete && !fl_any_capture();
    for (const struct queue *queue = queues.first; queue && idle; queue = queue->next)
        if (queue->context == block->context && queue->role != OUR_LIST)
            idle = (queue->role == QUEUE
                        ? FL_ZE(wait_queue, queue->handle, timeout)
                        : FL_ZE(wait_list, queue->handle, timeout)) == ZE_RESULT_SUCCESS;
    fl_unlock(FL_LOCK_GUARD_QUEUES);
    return idle ? 0 : FL_GUARD_BUSY;
}

static const char *lacks(void)
{
    static const void *const needed[] = {
        &fl_ze.page_size,     &fl_ze.reserve,     &fl_ze.create, &fl_ze.map,
        &fl_ze.make_resident, &fl_ze.create_list, &fl_ze.fill,   NULL};

    return fl_vendor_lacks(FAULTLINE_PLATFORM_LEVEL_ZERO, needed);
}

static const struct fl_guard_driver driver = {
    .alignment = 64,
    .arena_size = 0, /* a reservation has one page size and one access, for all that it holds */
    .lacks = lacks,
    .granule = granule,
    .reserve = reserve,
    .unreserve = unreserve,
    .create = create,
    .destroy = destroy,
    .map = map,
    .unmap = unmap,
    .transfer = transfer,
    .wait = wait,
};

bool fl_ze_guard(struct fl_call *call, struct fl_memory range,
                 const ze_device_mem_alloc_desc_t *desc, size_t alignment,
                 ze_device_handle_t device, void **pointer)
{
    /* An extension asks for something, such as export, that a mapping would not give. */
    struct fl_guard_request request = {&driver, device, alignment,
                                       .impossible = desc && desc->pNext};

    range.resident = fl_device_bit(range.device);
    if (!desc || !device || !pointer || (alignment & (alignment - 1)) ||
        !fl_guard_allocate(&call->op, &range, &request))
        return false;
    fl_ending_watch();
    *pointer = (void *)range.base;
    return true;
}

void fl_ze_red_zone_begin(const struct fl_memory *range, ze_device_handle_t device)
{
    fl_red_zone_begin(range, &driver, device);
    fl_ending_watch();
}

void fl_ze_correct_range(const void *pointer, void **base, size_t *size)
{
    struct fl_slot range;

    fl_red_zone_correct_size((uintptr_t)pointer, size);
    if (!fl_guard_find((uintptr_t)pointer, &range))
        return;
    if (base)
        *base = (void *)range.base;
    if (size)
        *size = range.size;
}

void fl_ze_guard_queue_created(ze_context_handle_t context, void *queue, bool is_list)
{
    fl_lock(FL_LOCK_GUARD_QUEUES);
    queues.incomplete |=
        !add_queue((struct queue){NULL, context, NULL, queue, is_list ? IMMEDIATE_LIST : QUEUE});
    fl_unlock(FL_LOCK_GUARD_QUEUES);
}

void fl_ze_each_queue(void (*visit)(void *handle, bool is_list, const void *data), const void *data)
{
    fl_lock(FL_LOCK_GUARD_QUEUES);
    for (const struct queue *queue = queues.first; queue; queue = queue->next)
        if (queue->role != OUR_LIST)
            visit(queue->handle, queue->role == IMMEDIATE_LIST, data);
    fl_unlock(FL_LOCK_GUARD_QUEUES);
}

/* Forgets the queues with a handle or in a context; with NULL, all. */
void fl_ze_guard_queues_gone(const void *key)
{
    fl_lock(FL_LOCK_GUARD_QUEUES);
    for (struct queue **link = &queues.first, *queue; (queue = *link);) {
        if (key && queue->handle != key && queue->context != key) {
            link = &queue->next;
            continue;
        }
        if (key && queue->role == OUR_LIST)
            FL_ZE(destroy_list, queue->handle);
        *link = queue->next;
        free(queue);
    }
    fl_unlock(FL_LOCK_GUARD_QUEUES);
}

/* Before it is destroyed, since every call on virtual memory needs it. With NULL, the driver is
 * gone. */
void fl_ze_guard_context_ends(struct fl_op *op, ze_context_handle_t context)
{
    if (context) {
        fl_guard_check_live(op, context, fl_announce_findings);
        fl_guard_context_ends(op, context, true);
    } else {
        fl_stock_forget(&driver);
        fl_red_zones_forget(FAULTLINE_PLATFORM_LEVEL_ZERO, NULL);
    }
    fl_ze_guard_queues_gone(context);
}
