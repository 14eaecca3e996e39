#include "track/findings.h"

#include "process/memo.h"
#include "process/process.h"
#include "track/lock.h"
#include "track/recipients.h"
#include "writer/history.h"
#include "writer/writer.h"

static struct fl_memo sites FL_PER_PROCESS;

/* The latest block that was all of a range, as when a pool's cache is off. */
static struct fl_block sole_block(const struct fl_slot *range)
{
    static const enum fl_list lists[] = {FL_LIST_BLOCKS, FL_LIST_PAST_BLOCKS};
    struct fl_record record = fl_writer_view();
    struct fl_block latest = {0};

    for (size_t i = 0; i < FL_COUNT(lists); i++) {
        struct fl_cursor cursor = fl_record_list(&record, lists[i]);

        for (const struct fl_block *block; (block = fl_cursor_next(&cursor));)
            if (block->serial > fl_max(range->serial, latest.serial) &&
                block->base == range->base && block->size == range->size)
                latest = *block;
    }
    latest.ended = (struct fl_site){0};
    return latest;
}

/* Looked up only for the first from a stack, since it reads whole lists. */
static void add_background(struct fl_stored_finding *finding)
{
    const struct fl_slot *earlier = &finding->earlier, *past;

    if (finding->type == FL_FINDING_UNMAP_NOTHING) {
        past = fl_history_over(FL_LIST_HISTORY, finding->address,
                               fl_last_byte(finding->address, finding->size));
        if (past) {
            finding->earlier = *past;
            finding->device = past->device;
        }
    } else if (finding->type == FL_FINDING_DOUBLE_MAP ||
               finding->type == FL_FINDING_FREE_WHILE_MAPPED) {
        /* Such as the unmap whose failure nobody noticed. */
        past = fl_history_over(FL_LIST_FAILURES, earlier->base, fl_slot_last(earlier));
        if (past && past->changed.time >= earlier->born.time &&
            past->changed.call != finding->site.call)
            finding->failed = *past;
    } else if (finding->type == FL_FINDING_GUARD_OVERRUN) {
        finding->misuse.recipients = fl_recipients_write(earlier);
        finding->misuse.block = sole_block(earlier);
    } else if (finding->type == FL_FINDING_STREAM_RACE) {
        finding->misuse.block = sole_block(earlier);
    }
}

/* One replay or free may concern several kernels, each a finding of its own. */
static uint64_t key_of(const struct fl_op *op, const struct fl_stored_finding *finding)
{
    uint64_t key = fl_mix(fl_mix(finding->type, op->site.call), (uintptr_t)op->caller);

    key = fl_mix(key, op->site.stack);
    if (!fl_finding_has_misuse(finding->type))
        return key;
    return fl_mix(fl_mix(key, finding->misuse.site.stack), finding->misuse.block.serial
                                                               ? finding->misuse.block.born.stack
                                                               : finding->earlier.born.stack);
}

fl_ref fl_finding_record(struct fl_op *op, struct fl_stored_finding *finding, fl_ref first)
{
    if (first) {
        FL_ADD(((struct fl_stored_finding *)fl_at(first))->count, 1);
        return first;
    }
    finding->count = 1;
    if (finding->type != FL_FINDING_RESIDENCY_FAILED)
        finding->device =
            (int16_t)(finding->earlier.serial ? finding->earlier.device : FAULTLINE_NO_DEVICE);
    add_background(finding);
    first = fl_ref_of(fl_writer_add(FL_LIST_FINDINGS, finding, sizeof *finding));
    if (op && first)
        op->has_findings = true;
    return first;
}

void fl_track_finding(struct fl_op *op, struct fl_stored_finding *finding)
{
    uint64_t key;

    finding->platform = op->platform->id;
    finding->site = *fl_op_site(op);
    key = key_of(op, finding);
    fl_track_lock();
    fl_memo_set(&sites, key, fl_finding_record(op, finding, fl_memo_get(&sites, key)));
    fl_track_unlock();
}
