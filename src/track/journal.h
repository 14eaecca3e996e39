/* The way into the tracker for calls that a framework makes for every tensor. They only append to
 * the record's journal. It is applied when it is full, with warm caches, or else by whoever takes
 * the tracker's lock next. All are thread-safe.
 */
#ifndef FL_TRACK_JOURNAL_H
#define FL_TRACK_JOURNAL_H

#include "track/release.h"

/* A block's allocation, or with a size of 0 its free, as in blocks.h. */
void fl_journal_block(fl_ref allocator, uint64_t pool, uint64_t base, uint64_t size,
                      struct fl_site site);

/* An allocation from a driver's pool, in a process that uses no other platform. */
void fl_journal_pool_range(struct fl_op *op, const struct fl_memory *memory);

/* A stream-ordered free whose caller needs to know nothing of the range. It is appended before the
 * driver is called, since another thread may get the address before that returns.
 */
struct fl_ordered_free {
    struct fl_op *op;
    struct fl_release release;
    struct fl_journal_entry *entry;
};

void fl_journal_free_begin(struct fl_ordered_free *call);
void fl_journal_free_end(struct fl_ordered_free *call, int result);

/* For other work that is put off, and must find the maps as they are now. Returns its position.
 * When the journal is next applied, `catch_up` is told each position that has been reached, and
 * then UINT32_MAX. The caller holds only FL_LOCK_TRACKER.
 */
uint32_t fl_journal_interleave(void (*catch_up)(uint32_t position));

#endif
