#include "track/leaks.h"

#include "base/runtime.h"
#include "process/memo.h"
#include "process/process.h"
#include "record/allocators.h"
#include "track/lock.h"
#include "writer/writer.h"

/* From a stack to its finding; and the physical memory that pools have mapped. */
static struct fl_memo findings FL_PER_PROCESS, pooled FL_PER_PROCESS;

static bool is_frameworks_library(const char *path)
{
    for (const struct fl_allocator *known = fl_allocators; known->title; known++)
        if (strstr(path, known->module))
            return true;
    return strncmp(basename(path), "libtorch", strlen("libtorch")) == 0;
}

/* Frameworks keep their caches and their libraries' handles to the end, and their users cannot free
 * them. So it is the innermost caller outside the drivers and runtimes that counts.
 */
static bool is_frameworks(const struct fl_record *record, fl_ref stack)
{
    size_t depth;
    const struct fl_frame *frames = fl_record_chunk(record, stack, sizeof *frames, &depth);

    for (size_t i = 0; i < depth; i++) {
        const struct fl_module *module = fl_record_at(record, frames[i].where, sizeof *module);
        const char *path;

        if (frames[i].type == FL_FRAME_PYTHON)
            return fl_path_in_package(fl_record_name(record, frames[i].where));
        path = fl_record_name(record, module ? module->path : 0);
        if (is_frameworks_library(path))
            return true;
        if (module && !fl_is_runtime_module(path))
            return false;
    }
    return false;
}

static void add(struct fl_stored_finding leak)
{
    uint64_t key = fl_mix(fl_mix(0, leak.site.call), leak.site.stack);
    fl_ref first = fl_memo_get(&findings, key);
    struct fl_stored_finding *stored = fl_at(first);

    leak.type = FL_FINDING_LEAK;
    leak.count = 1;
    if (first) {
        FL_ADD(stored->count, 1);
        stored->size += leak.size;
    } else {
        fl_memo_set(&findings, key, fl_ref_of(fl_writer_add(FL_LIST_FINDINGS, &leak, sizeof leak)));
    }
}

/* A context takes its memory with it, and the CUDA runtime ends its own at exit. */
static bool was_never_freed(const struct fl_slot *range)
{
    return range->serial &&
           (range->state == FL_STATE_LIVE ||
            (range->state == FL_STATE_ENDED && (range->flags & FL_RANGE_WITH_CONTEXT)));
}

static void add_ranges(const struct fl_record *record, enum fl_list list)
{
    struct fl_cursor cursor = fl_record_list(record, list);

    for (const struct fl_slot *range; (range = fl_cursor_next(&cursor));)
        if (was_never_freed(range) && fl_kind_is_own(range->kind) &&
            !(range->flags & (FL_RANGE_POOLED | FL_RANGE_IMPORTED)) &&
            !(range->kind == FL_KIND_PHYSICAL && fl_memo_get(&pooled, range->physical)) &&
            !is_frameworks(record, range->born.stack))
            add((struct fl_stored_finding){.address = range->base,
                                           .size = range->size,
                                           .platform = range->platform,
                                           .device = range->device,
                                           .site = range->born,
                                           .earlier = *range});
}

/* Python need not free its tensors at exit, and PyTorch keeps its workspaces on purpose. */
static void add_blocks(const struct fl_record *record)
{
    struct fl_cursor cursor = fl_record_list(record, FL_LIST_BLOCKS);

    for (const struct fl_block *block; (block = fl_cursor_next(&cursor));)
        if (block->serial && !(block->flags & FL_BLOCK_POOLED) &&
            !fl_allocator_serves_python(fl_record_name(record, block->allocator)))
            add((struct fl_stored_finding){
                .address = block->base,
                .size = block->size,
                .platform = block->platform,
                .device = block->device,
                .site = {block->born.time, block->allocator, block->born.stack}});
}

void fl_track_leaks(void)
{
    struct fl_record record = fl_writer_view();
    struct fl_cursor cursor;

    fl_track_lock();
    cursor = fl_record_list(&record, FL_LIST_RANGES);
    for (const struct fl_slot *range; (range = fl_cursor_next(&cursor));)
        if (range->serial && range->kind == FAULTLINE_KIND_MAPPING &&
            (range->flags & FL_RANGE_POOLED))
            fl_memo_set(&pooled, range->physical, 1);
    add_ranges(&record, FL_LIST_RANGES);
    add_ranges(&record, FL_LIST_HISTORY);
    add_blocks(&record);
    fl_track_unlock();
}
