#include "intercept/cuda/guard.h"

#include "diagnose/places.h"
#include "guard/deferred.h"
#include "guard/guard.h"
#include "guard/red_zone.h"
#include "intercept/cuda/guarded_pools.h"
#include "intercept/cuda/streams.h"
#include "process/lock.h"
#include "process/memo.h"
#include "track/blocks.h"
#include "track/capture.h"
#include "writer/writer.h"

#include <stdlib.h>
#include <utlist.h>

#define MAX_PEERS 32

struct peer {
    CUcontext context;
    CUdevice device;
};

/* What we know of a context that has guarded blocks, or peers. */
struct owner {
    struct owner *next;
    CUcontext context;
    CUstream stream; /* ours, for the slack: the default stream would wait for the program's work */
    size_t peer_count;
    struct peer peers[MAX_PEERS];
};

static struct owner *owners FL_PER_PROCESS; /* under FL_LOCK_GUARD_QUEUES */

static CUdevice device_of(const struct fl_guarded *block)
{
    return (CUdevice)(intptr_t)block->device;
}

static struct owner *find_owner(CUcontext context)
{
    struct owner *owner;

    LL_SEARCH_SCALAR(owners, owner, context, context);
    if (!owner && (owner = calloc(1, sizeof *owner))) {
        owner->context = context;
        LL_PREPEND(owners, owner);
    }
    return owner;
}

/* A copy, so that no lock is held across the calls that use it. */
static struct owner owner_of(const struct fl_guarded *block)
{
    struct owner copy = {0}, *owner;

    fl_lock(FL_LOCK_GUARD_QUEUES);
    owner = find_owner(block->context);
    if (owner)
        copy = *owner;
    fl_unlock(FL_LOCK_GUARD_QUEUES);
    return copy;
}

static int device_attribute(CUdevice_attribute attribute, CUdevice device)
{
    int value = 0;

    return FL_CUDA(device_attribute, &value, attribute, device) == CUDA_SUCCESS ? value : 0;
}

static CUmemAllocationProp properties_of(const struct fl_guarded *block)
{
    /* Network cards can reach ordinary allocations, so they must reach these. */
    int rdma = device_attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED,
                                device_of(block));

    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device_of(block)},
                                 .allocFlags.gpuDirectRDMACapable = rdma != 0};
}

static uint64_t granule(const struct fl_guarded *block)
{
    CUmemAllocationProp properties = properties_of(block);
    size_t size;

    return FL_CUDA(granularity, &size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM) ? 0 : size;
}

static int reserve(const struct fl_guarded *block, uint64_t size, uint64_t *base)
{
    CUdeviceptr start = 0;
    CUresult result = FL_CUDA(reserve, &start, size, block->layout.granule, 0, 0);

    *base = start;
    return (int)result;
}

static void unreserve(const struct fl_guarded *block FL_UNUSED, uint64_t base, uint64_t size)
{
    FL_CUDA(unreserve, base, size);
}

static int create(struct fl_guarded *block)
{
    CUmemAllocationProp properties = properties_of(block);
    CUmemGenericAllocationHandle handle = 0;
    CUresult result = CUDA_ERROR_NOT_SUPPORTED;

    /* Nothing tells which blocks the program will share. */
    if (fl_options()->deep &&
        device_attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                         device_of(block))) {
        CUmemAllocationProp shareable = properties;

        shareable.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        result = FL_CUDA(create, &handle, block->layout.mapped_size, &shareable, 0);
    }
    if (result != CUDA_SUCCESS)
        result = FL_CUDA(create, &handle, block->layout.mapped_size, &properties, 0);
    block->physical = handle;
    return (int)result;
}

static void destroy(const struct fl_guarded *block)
{
    FL_CUDA(release, block->physical);
}

static CUresult set_access(const struct fl_guarded *block, CUdevice device, CUmemAccess_flags flags)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};

    return FL_CUDA(set_access, block->layout.mapping, block->layout.mapped_size, &access, 1);
}

static CUresult admit_peers(const struct fl_guarded *block)
{
    struct owner owner = owner_of(block);
    CUresult result = CUDA_SUCCESS;

    for (size_t i = 0; result == CUDA_SUCCESS && i < owner.peer_count; i++)
        result = set_access(block, owner.peers[i].device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return result;
}

/* A pool has grants of its own, and ignores those of contexts. */
static CUresult admit_as_pool(const struct fl_guarded *block)
{
    struct fl_cuda_pool pool = fl_cuda_guarded_pool((CUmemoryPool)block->pool, FAULTLINE_NO_DEVICE);
    CUresult result = CUDA_SUCCESS;

    for (CUdevice device = 0; result == CUDA_SUCCESS && device < MAX_PEERS; device++)
        if (device != device_of(block) && (pool.readers & fl_device_bit(device)))
            result =
                set_access(block, device,
                           pool.writers & fl_device_bit(device) ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                                                : CU_MEM_ACCESS_FLAGS_PROT_READ);
    return result;
}

static int admit(const struct fl_guarded *block)
{
    return (int)(block->pool ? admit_as_pool(block) : admit_peers(block));
}

static int map(const struct fl_guarded *block)
{
    CUresult result =
        FL_CUDA(map, block->layout.mapping, block->layout.mapped_size, 0, block->physical, 0);

    if (result == CUDA_SUCCESS)
        result = set_access(block, device_of(block), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return (int)result ?: admit(block);
}

static void unmap(const struct fl_guarded *block)
{
    FL_CUDA(unmap, block->layout.mapping, block->layout.mapped_size);
}

static CUresult own_stream(const struct fl_guarded *block, CUstream *stream)
{
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    struct owner *owner;

    fl_lock(FL_LOCK_GUARD_QUEUES);
    owner = find_owner(block->context);
    if (owner) {
        result = owner->stream ? CUDA_SUCCESS
                               : FL_CUDA(create_stream, &owner->stream, CU_STREAM_NON_BLOCKING);
        *stream = owner->stream;
    }
    fl_unlock(FL_LOCK_GUARD_QUEUES);
    return result;
}

/* A synchronization breaks every capture. So here and in wait(), the shared lock keeps a capture
 * from beginning between our check and our call.
 */
static int transfer(const struct fl_guarded *block, uint64_t address, uint8_t value, void *bytes,
                    size_t size)
{
    CUresult result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    CUcontext popped;
    CUstream stream;

    fl_lock_shared();
    if (!fl_any_capture())
        result = FL_CUDA(push_context, block->context);
    if (result == CUDA_SUCCESS) {
        result = own_stream(block, &stream);
        if (result == CUDA_SUCCESS)
            result = bytes ? FL_CUDA(read, bytes, address, size, stream)
                           : FL_CUDA(fill, address, value, size, stream);
        if (result == CUDA_SUCCESS)
            result = FL_CUDA(wait_stream, stream);
        FL_CUDA(pop_context, &popped);
    }
    fl_unlock_shared();
    return (int)result;
}

/* During a capture, only a real free can wait; and if the capture forbids one, it fails as ours
 * should. */
static CUresult wait_in(CUcontext context)
{
    CUresult result = FL_CUDA(push_context, context);
    CUdeviceptr decoy;

    if (result != CUDA_SUCCESS)
        return result;
    if (!fl_any_capture())
        result = FL_CUDA(wait_context);
    else if ((result = FL_CUDA(alloc, &decoy, 1)) == CUDA_SUCCESS)
        result = FL_CUDA(free, decoy);
    FL_CUDA(pop_context, &context);
    return result;
}

static int wait(const struct fl_guarded *block, const struct fl_op *op, uint16_t flags)
{
    struct owner owner = owner_of(block);
    CUresult result;

    /* A capture may only free its own allocations. */
    if ((flags & FL_RANGE_ORDERED) && fl_cuda_is_capturing((CUstream)op->stream))
        return CUDA_ERROR_INVALID_VALUE;
    if (!block->context)
        return CUDA_SUCCESS;
    fl_lock_shared();
    result = wait_in(block->context);
    for (size_t i = 0; result == CUDA_SUCCESS && i < owner.peer_count; i++)
        result = wait_in(owner.peers[i].context);
    fl_unlock_shared();
    return result == CUDA_ERROR_OUT_OF_MEMORY ? FL_GUARD_BUSY : (int)result;
}

static uint64_t free_memory(const struct fl_guarded *block)
{
    size_t vacant = 0, total;
    CUcontext popped;

    if (FL_CUDA(push_context, block->context) != CUDA_SUCCESS)
        return 0;
    FL_CUDA(memory_info, &vacant, &total);
    FL_CUDA(pop_context, &popped);
    return vacant;
}

static int mark(const struct fl_op *op, void *context, void **event)
{
    CUresult result = FL_CUDA(push_context, context);
    CUcontext popped;

    if (result != CUDA_SUCCESS)
        return (int)result;
    result = FL_CUDA(create_event, (CUevent *)event, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS && (result = FL_CUDA(record_event, *event, (CUstream)op->stream)))
        FL_CUDA(destroy_event, *event);
    FL_CUDA(pop_context, &popped);
    return (int)result;
}

/* A query breaks a capture too. */
static enum fl_answer passed(void *event)
{
    CUresult result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;

    fl_lock_shared();
    if (!fl_any_capture())
        result = FL_CUDA(query_event, event);
    fl_unlock_shared();
    return result == CUDA_SUCCESS ? FL_YES : result == CUDA_ERROR_NOT_READY ? FL_NO : FL_UNSURE;
}

static void drop_mark(void *event)
{
    FL_CUDA(destroy_event, event);
}

static const char *lacks(void)
{
    static const void *const needed[] = {&fl_cuda.granularity,  &fl_cuda.reserve,
                                         &fl_cuda.create,       &fl_cuda.map,
                                         &fl_cuda.set_access,   &fl_cuda.create_stream,
                                         &fl_cuda.fill,         &fl_cuda.wait_stream,
                                         &fl_cuda.push_context, NULL};

    return fl_vendor_lacks(FAULTLINE_PLATFORM_CUDA, needed);
}

static const struct fl_guard_driver driver = {
    .alignment = 256,
    .arena_size = FL_GIB,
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
    .free_memory = free_memory,
    .mark = mark,
    .passed = passed,
    .drop_mark = drop_mark,
    .admit = admit,
};

/* The framework that asks, or NULL. */
static const struct fl_allocator *asker(struct fl_op *op)
{
    static struct fl_memo rows FL_PER_PROCESS; /* by stack: the row plus 2, or 1 for none */
    struct fl_record record = fl_writer_view();
    fl_ref stack = fl_op_site(op)->stack;
    uint32_t row = fl_memo_get(&rows, stack);

    if (!row) {
        const struct fl_allocator *allocator = fl_stack_allocator(&record, stack);

        row = allocator ? (uint32_t)(allocator - fl_allocators) + 2 : 1;
        fl_memo_set(&rows, stack, row);
    }
    return row > 1 ? &fl_allocators[row - 2] : NULL;
}

bool fl_cuda_guard(struct fl_call *call, struct fl_memory range, CUdeviceptr *pointer,
                   size_t alignment)
{
    const struct fl_allocator *allocator = asker(&call->op);
    /* Whether a capture allows an allocation is for the driver to say. */
    struct fl_guard_request request = {&driver, (void *)(intptr_t)range.device, alignment,
                                       .impossible = fl_any_capture() || range.device < 0,
                                       .is_segment = allocator && !allocator->name};

    if (!pointer || !fl_guard_allocate(&call->op, &range, &request))
        return false;
    *pointer = range.base;
    return true;
}

CUdeviceptr fl_cuda_guard_tensor(struct fl_call *call, size_t size)
{
    struct fl_memory range = fl_cuda_memory(FAULTLINE_KIND_DEVICE, size);
    struct fl_guard_request request = {&driver,
                                       (void *)(intptr_t)range.device,
                                       .impossible = range.device < 0,
                                       .context = (void *)range.context,
                                       .is_tensor = true,
                                       .has_cache = true};

    return fl_guard_allocate(&call->op, &range, &request) ? range.base : 0;
}

bool fl_cuda_guard_pitched(struct fl_call *call, struct fl_memory range, CUdeviceptr *pointer,
                           size_t *pitch, size_t width, size_t height, unsigned element)
{
    size_t alignment =
        (size_t)device_attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, range.device);
    size_t row;

    if (!pitch || !alignment || width > UINT32_MAX ||
        (element != 4 && element != 8 && element != 16))
        return false;
    row = fl_round_up(width, alignment);
    if (__builtin_mul_overflow(row, height, &range.size) ||
        !fl_cuda_guard(call, range, pointer, alignment))
        return false;
    *pitch = row;
    return true;
}

bool fl_cuda_guard_pooled(struct fl_call *call, CUdeviceptr *pointer, size_t size,
                          CUmemoryPool pool)
{
    const struct fl_allocator *allocator = asker(&call->op);
    struct fl_guard_request request = {.driver = &driver};
    struct fl_memory range;
    struct fl_cuda_pool known;
    CUcontext context;

    if (!pointer || FL_CUDA(stream_context, (CUstream)call->op.stream, &context) != CUDA_SUCCESS ||
        FL_CUDA(push_context, context) != CUDA_SUCCESS)
        return false;
    range = fl_cuda_memory(FAULTLINE_KIND_POOL, size);
    FL_CUDA(pop_context, &context);
    if (!pool)
        FL_CUDA(device_pool, &pool, range.device);
    known = fl_cuda_guarded_pool(pool, range.device);
    range.pool = (uintptr_t)pool;
    request.context = context;
    request.device = (void *)(intptr_t)range.device;
    request.alignment = allocator && allocator->checks_alignment ? driver.alignment : 0;
    request.is_tensor = allocator;
    request.impossible = fl_any_capture() || !known.plain || known.device != range.device;
    if (!fl_guard_allocate(&call->op, &range, &request))
        return false;
    fl_cuda_guarded_pool_use(pool, (int64_t)size);
    if (allocator && allocator->name && fl_options()->blocks)
        fl_track_whole_block(fl_writer_string(allocator->name), range.base, size, &call->op.site);
    *pointer = range.base;
    return true;
}

/* Without concurrent access, the layer's look at managed memory could collide with the program's.
 */
uint64_t fl_cuda_red_zone_size(const struct fl_memory *range)
{
    uint64_t size = fl_red_zone_size(range);

    if (size && range->kind == FAULTLINE_KIND_SHARED &&
        !device_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, range->device))
        return 0;
    return size;
}

void fl_cuda_red_zone_begin(const struct fl_memory *range)
{
    if (fl_cuda_red_zone_size(range))
        fl_red_zone_begin(range, &driver, NULL);
}

/* What cannot be deferred waits, and so meets whatever error the driver has for it. */
CUresult fl_cuda_guard_free(struct fl_call *call, const struct fl_release *release, fl_ref queue,
                            bool raced)
{
    bool defers =
        queue && fl_guard_covers_pools() && !fl_cuda_is_capturing((CUstream)call->op.stream);
    CUresult result = CUDA_SUCCESS;

    if (!defers || !fl_deferred_add(&call->op, release, queue, raced))
        result = fl_guard_free(&call->op, release);
    if (result == CUDA_SUCCESS && release->before.kind == FAULTLINE_KIND_POOL)
        fl_cuda_guarded_pool_use((CUmemoryPool)release->before.pool,
                                 -(int64_t)release->before.size);
    return result;
}

static void remove_peer(struct owner *owner, CUcontext context)
{
    for (size_t i = owner->peer_count; i-- > 0;)
        if (owner->peers[i].context == context)
            owner->peers[i] = owner->peers[--owner->peer_count];
}

struct grant {
    CUmemoryPool pool; /* or NULL for a context's own blocks */
    CUmemAccessDesc access;
};

static void update_access(const struct fl_guarded *block, void *data)
{
    const struct grant *grant = data;

    /* Two contexts on one device are peers too, and the owner must keep its access. */
    if (block->driver == &driver && block->pool == (uintptr_t)grant->pool &&
        grant->access.location.id != device_of(block))
        set_access(block, grant->access.location.id, grant->access.flags);
}

void fl_cuda_guard_pool_access(CUmemoryPool pool, const CUmemAccessDesc *access)
{
    fl_cuda_guarded_pool_grant(pool, access);
    fl_stock_each(NULL, update_access, &(struct grant){pool, *access});
}

void fl_cuda_guard_peer_access(CUcontext context, bool granted)
{
    struct fl_memory current = fl_cuda_memory(FAULTLINE_KIND_DEVICE, 0);
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, current.device},
                              CU_MEM_ACCESS_FLAGS_PROT_NONE};
    struct owner *owner;

    if (!fl_guard_is_on())
        return;
    fl_lock(FL_LOCK_GUARD_QUEUES);
    owner = find_owner(context);
    if (owner) {
        remove_peer(owner, (CUcontext)current.context);
        if (granted && owner->peer_count < MAX_PEERS)
            owner->peers[owner->peer_count++] =
                (struct peer){(CUcontext)current.context, current.device};
    }
    /* Access is a device's, so another context there may still need it. */
    for (size_t i = 0; owner && i < owner->peer_count; i++)
        granted |= owner->peers[i].device == current.device;
    fl_unlock(FL_LOCK_GUARD_QUEUES);
    if (granted)
        access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    fl_stock_each(context, update_access, &(struct grant){NULL, access});
}

/* With NULL, the driver is gone, and every context with it. */
void fl_cuda_guard_context_gone(struct fl_op *op, CUcontext context)
{
    struct owner *owner, *next;

    if (context) {
        fl_guard_context_ends(op, context, false);
    } else {
        fl_deferred_forget(&driver);
        fl_stock_forget(&driver);
        fl_red_zones_forget(FAULTLINE_PLATFORM_CUDA, NULL);
        fl_cuda_guarded_pool_ends(NULL);
    }
    fl_lock(FL_LOCK_GUARD_QUEUES);
    LL_FOREACH_SAFE (owners, owner, next) {
        remove_peer(owner, context);
        if (!context || owner->context == context) {
            LL_DELETE(owners, owner);
            free(owner);
        }
    }
    fl_unlock(FL_LOCK_GUARD_QUEUES);
}
