#include "intercept/ze/context.h"

#include "intercept/ze/device.h"
#include "intercept/ze/fault.h"
#include "intercept/ze/guard.h"
#include "process/lock.h"
#include "process/process.h"
#include "track/release.h"
#include "track/residency.h"
#include "track/samples.h"
#include "writer/writer.h"

#include <stdlib.h>

/* A context's use of a device; with no device, just the context. Never freed, so that allocations
 * can read the list without a lock. An entry whose context is NULL is spare.
 */
struct use {
    struct use *next;
    ze_context_handle_t context;
    ze_device_handle_t device;
};

/* Under FL_LOCK_CONTEXTS. It is held through a catch-up, so that a second queue on the device
 * cannot get ahead of it. */
static struct {
    struct use *first;
} uses FL_PER_PROCESS;

/* Under FL_LOCK_CONTEXTS. Only the first context that asks gets it, and only while it lives. Its
 * memory lasts until the driver is unloaded.
 */
static struct pinned {
    uint64_t context;
    void *bytes;
    bool context_ended;
} pinned FL_PER_PROCESS;

/* Returns whether it is new. Needs the lock. */
static bool add_use(ze_context_handle_t context, ze_device_handle_t device)
{
    struct use *spare = NULL;

    for (struct use *use = uses.first; use; use = use->next) {
        if (use->context == context && use->device == device)
            return false;
        spare = use->context ? spare : use;
    }
    if (!spare) {
        spare = calloc(1, sizeof *spare);
        if (!spare) {
            fl_writer_gap();
            return true;
        }
        spare->next = uses.first;
        FL_PUBLISH(uses.first, spare);
    }
    FL_STORE(spare->device, device);
    FL_PUBLISH(spare->context, context);
    return true;
}

static void drop_uses(ze_context_handle_t context)
{
    for (struct use *use = uses.first; use; use = use->next)
        if (!context || use->context == context)
            FL_PUBLISH(use->context, NULL);
}

void fl_ze_contexts_forget(void)
{
    fl_lock(FL_LOCK_CONTEXTS);
    drop_uses(NULL);
    if (pinned.bytes)
        fl_samples_forget(pinned.bytes);
    pinned = (struct pinned){0};
    fl_unlock(FL_LOCK_CONTEXTS);
}

ze_context_handle_t fl_ze_any_context(void)
{
    ze_context_handle_t context = NULL;

    for (const struct use *use = FL_ACQUIRE(uses.first); use && !context; use = use->next)
        context = FL_ACQUIRE(use->context);
    return context;
}

void fl_ze_context_created(ze_context_handle_t context)
{
    fl_ze_watch_drivers();
    fl_lock(FL_LOCK_CONTEXTS);
    add_use(context, NULL);
    fl_unlock(FL_LOCK_CONTEXTS);
}

void *fl_ze_pinned_buffer(uint64_t context, enum fl_pinned_use use, size_t size)
{
    ze_host_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void *bytes;

    /* Indices are copied before any launch, and here a launch may wait for events of its own. */
    if (use != FL_PINNED_SAMPLES)
        return NULL;
    fl_lock(FL_LOCK_CONTEXTS);
    if (context && !pinned.context &&
        FL_ZE(alloc_host, (void *)context, &desc, size, 0, &pinned.bytes) == ZE_RESULT_SUCCESS)
        pinned.context = context;
    bytes = context == pinned.context && !pinned.context_ended ? pinned.bytes : NULL;
    fl_unlock(FL_LOCK_CONTEXTS);
    return bytes;
}

ze_result_t fl_ze_context_destroy(struct fl_call *call, ze_context_handle_t context)
{
    ze_result_t result;

    fl_op_site(&call->op);
    fl_op_about(&call->op, 0, (uintptr_t)context, 0);
    if (context && fl_options()->guard)
        fl_ze_guard_context_ends(&call->op, context);
    else if (context)
        fl_ze_guard_queues_gone(context);
    /* Under the lock, since another thread may create a context and get the same handle. */
    fl_lock(FL_LOCK_CONTEXTS);
    result = FL_FORWARD(call, zeContextDestroy, context);
    if (result == ZE_RESULT_SUCCESS && context)
        drop_uses(context);
    if (result == ZE_RESULT_SUCCESS && (uintptr_t)context == pinned.context)
        pinned.context_ended = true;
    fl_unlock(FL_LOCK_CONTEXTS);
    /* In Intel's driver every allocation survives. */
    if (result == ZE_RESULT_SUCCESS && context)
        fl_track_context_ended(&call->op, (uintptr_t)context, 0);
    return result;
}

ze_result_t fl_ze_set_residency(struct fl_call *call, ze_context_handle_t context,
                                ze_device_handle_t device, void *pointer, size_t size,
                                bool resident)
{
    ze_result_t result = FL_FORWARD(call, zeContextEvictMemory, context, device, pointer, size);

    fl_op_about(&call->op, 0, (uintptr_t)pointer, size);
    if (result == ZE_RESULT_SUCCESS)
        (resident ? fl_track_resident : fl_track_evicted)(&call->op, (uintptr_t)pointer, size,
                                                          fl_ze_ordinal(device));
    return result;
}

static int make_resident(const struct fl_op *op, void *device, uint64_t base, uint64_t size)
{
    return (int)FL_ZE(make_resident, (void *)op->context, device, (void *)base, size);
}

/* Host memory, and with `all` shared memory that has no device of its own. */
static bool belongs_everywhere(unsigned kind, int device)
{
    return kind == FAULTLINE_KIND_HOST || (kind == FAULTLINE_KIND_SHARED && device < 0 &&
                                           fl_options()->residency == FL_RESIDENCY_ALL);
}

static bool has_an_owner(unsigned kind, int device FL_UNUSED)
{
    return fl_kind_in(kind, FL_KIND(DEVICE) | FL_KIND(SHARED));
}

static void force(struct fl_call *call, struct fl_walk span, ze_device_handle_t device,
                  bool (*wants)(unsigned kind, int device))
{
    fl_track_force_residency(
        &call->op, span,
        &(struct fl_residency){wants, make_resident, device, fl_ze_ordinal(device)});
}

/* An allocation enters the map and then reads the list; this does the reverse. So at least one of
 * them sees the other, and making memory resident twice is harmless.
 */
void fl_ze_device_in_use(struct fl_call *call, ze_context_handle_t context,
                         ze_device_handle_t device)
{
    call->op.context = (uintptr_t)context;
    fl_lock(FL_LOCK_CONTEXTS);
    if (add_use(context, device) && fl_options()->residency != FL_RESIDENCY_OFF)
        force(call, fl_walk_all(), device, belongs_everywhere);
    fl_unlock(FL_LOCK_CONTEXTS);
}

void fl_ze_force_residency(struct fl_call *call, const struct fl_memory *fresh,
                           ze_device_handle_t owner)
{
    struct fl_walk span = fl_walk_over(fresh->base, 1);

    /* Never on a peer: the driver may then keep a copy of device memory on the host. */
    if (owner && fl_options()->residency == FL_RESIDENCY_ALL)
        force(call, span, owner, has_an_owner);
    if (fl_options()->residency == FL_RESIDENCY_OFF ||
        !belongs_everywhere(fresh->kind, fresh->device))
        return;
    for (const struct use *use = FL_ACQUIRE(uses.first); use; use = use->next)
        if ((uintptr_t)FL_ACQUIRE(use->context) == fresh->context && FL_LOAD(use->device))
            force(call, span, FL_LOAD(use->device), belongs_everywhere);
}
