#include "track/journal.h"

#include "record/journal.h"
#include "track/allocate.h"
#include "track/blocks.h"
#include "track/capture.h"
#include "track/live.h"
#include "track/live_blocks.h"
#include "track/lock.h"
#include "writer/accounts.h"
#include "writer/store.h"
#include "writer/writer.h"

/* Under FL_LOCK_TRACKER. */
static struct {
    struct fl_journal *journal;
    uint32_t limit; /* of the entries in this batch */
    void (*catch_up)(uint32_t position);
} batch FL_PER_PROCESS;

/* Too large for the stack of a small thread. */
static struct fl_journal_chains chains;
static void *unindexed[FL_JOURNAL_ENTRIES]; /* for a free: what it ends, if that is in no map */

/* A short-lived block is freed later in this batch. It is left out of the map, and returned for
 * that free to end. */
static void *apply_to_blocks(fl_ref allocator, const struct fl_journal_entry *entry, void *subject,
                             bool short_lived)
{
    struct fl_block fresh = {0, entry->base, entry->size, entry->site, .allocator = allocator};

    if (subject)
        fl_blocks_end_unindexed(subject, &entry->site);
    else if (!entry->size)
        fl_blocks_end(allocator, entry->base, &entry->site);
    else if (!fl_block_find_segment(&fresh, entry->captured))
        return NULL;
    else if (short_lived)
        return fl_blocks_add_unindexed(&fresh);
    else
        fl_blocks_add(&fresh, entry->pool);
    return NULL;
}

static void apply_free(struct fl_journal_entry *entry)
{
    struct fl_ordered_free *call =
        (struct fl_ordered_free *)__atomic_exchange_n(&entry->open, 0, __ATOMIC_ACQ_REL);
    struct fl_op op = {
        .platform = fl_platform(entry->platform), .site = entry->site, .stream = entry->stream};
    struct fl_release release = {entry->base, ~FL_KIND(RESERVATION), .flags = FL_RANGE_ORDERED};

    /* Its thread is still in the driver, and will find that it has to finish the free itself. */
    if (call) {
        fl_release_claim(call->op, &call->release);
        return;
    }
    fl_release_claim(&op, &release);
    if (release.slot && release.slot->state == FL_STATE_ENDING)
        fl_live_end(release.slot);
}

static void *apply_to_ranges(struct fl_journal_entry *entry, void *subject, bool short_lived)
{
    if (subject) {
        fl_release_in_order(subject, &entry->site, entry->stream);
    } else if (!entry->size) {
        apply_free(entry);
    } else {
        struct fl_slot fresh = fl_journal_range(entry);

        if (short_lived)
            return fl_live_add_unindexed(&fresh);
        fl_range_enter(&fresh);
    }
    return NULL;
}

/* Most tensors are freed within the batch that allocates them, and so need never be in a map,
 * unless other work is interleaved that may look for them.
 */
static bool is_freed_by(const struct fl_journal_entry *entry, const struct fl_journal_entry *next)
{
    return entry->size && !next->size && !FL_ACQUIRE(next->open) &&
           next->site.time >= entry->site.time;
}

static void apply_entries(struct fl_journal *journal, void (*catch_up)(uint32_t position))
{
    size_t count = journal->end;

    fl_journal_chain(&chains, journal->entries, count);
    memset(unindexed, 0, count * sizeof *unindexed);
    for (size_t i = 0; i < count; i++) {
        struct fl_journal_entry *entry = &journal->entries[i];
        size_t next = chains.next[i];
        bool short_lived = next && !catch_up && is_freed_by(entry, &journal->entries[next - 1]);
        void *made;

        if (catch_up)
            catch_up((uint32_t)i);
        made = journal->allocator
                   ? apply_to_blocks(journal->allocator, entry, unindexed[i], short_lived)
                   : apply_to_ranges(entry, unindexed[i], short_lived);
        if (made)
            unindexed[next - 1] = made;
        FL_PUBLISH(journal->first, (uint32_t)i + 1);
    }
    FL_PUBLISH(journal->end, 0);
    FL_PUBLISH(journal->first, 0);
}

FL_HOT static void apply_all(void)
{
    if (batch.journal && batch.journal->end)
        apply_entries(batch.journal, batch.catch_up);
    if (batch.catch_up)
        batch.catch_up(UINT32_MAX);
    batch.catch_up = NULL;
}

uint32_t fl_journal_interleave(void (*catch_up)(uint32_t position))
{
    batch.catch_up = catch_up;
    fl_track_defer(apply_all);
    return batch.journal ? batch.journal->end : 0;
}

/* False if the record has no room for a journal. */
FL_COLD static bool begin_batch(fl_ref allocator)
{
    struct fl_journal *journal = batch.journal ?: (batch.journal = fl_writer_journal());

    while (journal && journal->end) {
        fl_unlock(FL_LOCK_TRACKER);
        fl_track_update();
        fl_lock(FL_LOCK_TRACKER);
    }
    if (!journal)
        return false;
    journal->allocator = allocator;
    journal->serial = fl_latest_serial();
    /* A reader's replay knows neither of refusals, nor of one allocator inside another. */
    batch.limit = fl_accounts_have_refusals() || (allocator && !fl_blocks_are_only_of(allocator))
                      ? 1
                      : FL_JOURNAL_ENTRIES;
    fl_track_defer(apply_all);
    return true;
}

/* It is inline so that the entry is built in its place. NULL if there is no room. */
static FL_INLINE struct fl_journal_entry *append(fl_ref allocator, struct fl_journal_entry entry)
{
    struct fl_journal_entry *place = NULL;
    struct fl_journal *journal;
    bool full = false;

    fl_lock(FL_LOCK_TRACKER);
    journal = batch.journal;
    if ((journal && journal->end - 1 < batch.limit - 1 && journal->allocator == allocator) ||
        begin_batch(allocator)) {
        journal = batch.journal;
        place = &journal->entries[journal->end];
        place->site = entry.site;
        place->base = entry.base;
        place->size = entry.size;
        place->pool = entry.pool;
        place->context = entry.context;
        FL_STORE(place->open, entry.open); /* an earlier free may still look here */
        place->device = entry.device;
        place->platform = entry.platform;
        place->captured = entry.captured;
        FL_PUBLISH(journal->end, journal->end + 1);
        full = journal->end == batch.limit;
        __builtin_prefetch(place + 3, 1);
    }
    fl_unlock(FL_LOCK_TRACKER);
    if (full)
        fl_track_update();
    return place;
}

FL_HOT void fl_journal_block(fl_ref allocator, uint64_t pool, uint64_t base, uint64_t size,
                             struct fl_site site)
{
    append(allocator,
           (struct fl_journal_entry){site, base, size, .pool = pool, .captured = fl_any_capture()});
}

FL_HOT void fl_journal_pool_range(struct fl_op *op, const struct fl_memory *memory)
{
    append(0, (struct fl_journal_entry){*fl_op_site(op), memory->base, memory->size,
                                        .pool = memory->pool, .context = memory->context,
                                        .device = memory->device, .platform = op->platform->id});
}

FL_HOT void fl_journal_free_begin(struct fl_ordered_free *call)
{
    struct fl_op *op = call->op;

    fl_op_about(op, 0, call->release.address, 0);
    call->entry = append(0, (struct fl_journal_entry){*fl_op_site(op), call->release.address,
                                                      .stream = op->stream, .open = (uintptr_t)call,
                                                      .platform = op->platform->id});
    if (!call->entry)
        fl_track_release_begin(op, &call->release);
}

FL_HOT void fl_journal_free_end(struct fl_ordered_free *call, int result)
{
    uint64_t open = (uintptr_t)call;

    if (!result && call->entry &&
        __atomic_compare_exchange_n(&call->entry->open, &open, 0, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_RELAXED))
        return;
    fl_track_update(); /* which begins the release, unless another thread has */
    fl_track_release_end(call->op, &call->release, result);
}
