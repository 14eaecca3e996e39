#include "writer/work.h"

#include "process/lock.h"
#include "record/ordering.h"
#include "writer/header.h"
#include "writer/store.h"

#define CHUNKS 11
#define MAX_WAITING 16
#define FOLD_AT_ONCE 4096 /* entries */

_Static_assert(FL_WORK_FIRST_CHUNK << (CHUNKS - 1) == FL_WORK_RING, "the chunks make the ring");

/* FL_LOCK_STACKS is for making chunks. */
static struct {
    struct fl_stored_work *chunks[CHUNKS];
    uint64_t folded; /* the checkpoint's end; it changes under FL_LOCK_CHECKPOINT */
    struct fl_waiting *waiting;
    bool failed;
    fl_ref checkpoints[2]; /* used in turns, so that one is whole at any moment */
    uint64_t others;       /* entries that are no launch, or one that was refused */
} ring FL_PER_PROCESS;

static size_t chunk_start(unsigned chunk)
{
    return chunk ? (size_t)FL_WORK_FIRST_CHUNK << (chunk - 1) : 0;
}

/* In order, since a reader tells them apart by their place in the list. */
FL_COLD static void make_chunks(unsigned last)
{
    fl_lock(FL_LOCK_STACKS);
    for (unsigned i = 0; i <= last && !ring.failed; i++) {
        size_t size = (chunk_start(i + 1) - chunk_start(i)) * sizeof(struct fl_stored_work);

        if (!ring.chunks[i])
            FL_PUBLISH(ring.chunks[i], fl_writer_add(FL_LIST_WORK, NULL, size));
        ring.failed = !ring.chunks[i];
    }
    fl_unlock(FL_LOCK_STACKS);
}

static FL_INLINE struct fl_stored_work *slot_of(uint64_t entry, bool make)
{
    size_t index = (entry - 1) % FL_WORK_RING, high = index / FL_WORK_FIRST_CHUNK;
    unsigned chunk = high ? 64 - (unsigned)__builtin_clzll(high) : 0;
    struct fl_stored_work *slots = FL_ACQUIRE(ring.chunks[chunk]);

    if (!slots && make) {
        make_chunks(chunk);
        slots = FL_ACQUIRE(ring.chunks[chunk]);
    }
    return slots ? &slots[index - chunk_start(chunk)] : NULL;
}

uint64_t fl_work_count(void)
{
    return FL_LOAD(fl_header()->work_count);
}

/* Such a launch changes nothing in the clocks that the next entry does not change again. */
static bool is_superseded(const struct fl_stored_work *work, const struct fl_stored_work *next)
{
    return next && fl_work_is_launch(FL_LOAD(work->type)) && !FL_LOAD(work->event) &&
           !FL_LOAD(work->overlap) && fl_work_is_launch(FL_LOAD(next->type)) &&
           FL_LOAD(next->queue) == FL_LOAD(work->queue) && !FL_LOAD(next->event) &&
           !(FL_LOAD(next->flags) & FL_WORK_REFUSED) && !(FL_LOAD(work->flags) & FL_WORK_OPEN);
}

/* Its caller is rare, but this loop is not, and must be compiled for speed. */
FL_HOT __attribute__((noinline)) static void
apply_oldest(struct fl_clocks *clocks, const struct fl_record *record, uint64_t end)
{
    const struct fl_stored_work *next = slot_of(ring.folded + 1, false);

    for (uint64_t number = ring.folded; number < end; number++) {
        const struct fl_stored_work *slot = next;
        struct fl_stored_work stored;
        struct fl_work work;

        next = number + 1 < end ? slot_of(number + 2, false) : NULL;
        if (!slot || is_superseded(slot, next) || !fl_copy_if_whole(&stored, slot, sizeof stored) ||
            stored.lap != (uint8_t)(number / FL_WORK_RING))
            continue;
        work = fl_work_decode(record, &stored);
        work.number = number;
        /* Nothing will tell when a call that has outlasted the ring returns. */
        if (work.flags & FL_WORK_OPEN)
            work.overlap = UINT16_MAX;
        work.flags &= (uint8_t)~FL_WORK_OPEN;
        fl_ordering_apply(clocks, &work);
    }
}

static void write_checkpoint(const struct fl_checkpoint *draft)
{
    struct fl_header_tail *tail = fl_header_tail();
    fl_ref *place = &ring.checkpoints[draft->end / FOLD_AT_ONCE % 2];

    *place = *place ?: fl_writer_chunk(NULL, sizeof *draft);
    if (!*place)
        return;
    fl_store_whole(fl_at(*place), draft,
                   offsetof(struct fl_checkpoint, rows) + draft->count * sizeof *draft->rows);
    FL_PUBLISH(tail->checkpoint, *place);
}

/* The checkpoint is all the state that there is, so the heap stays flat however long a run is. */
static void fold_oldest(void)
{
    static struct fl_checkpoint draft; /* a child starts again, since its `folded` is 0 */
    struct fl_record record = fl_writer_view();
    struct fl_clocks clocks = {.failed = ring.folded && draft.incomplete};

    fl_clocks_restore(&clocks, draft.rows, ring.folded ? draft.count : 0);
    draft.end = ring.folded + FOLD_AT_ONCE;
    apply_oldest(&clocks, &record, draft.end);
    draft.count = fl_clocks_save(&clocks, draft.rows);
    draft.incomplete = clocks.failed;
    write_checkpoint(&draft);
    if (clocks.failed)
        fl_writer_gap();
    fl_clocks_free(&clocks);
    FL_PUBLISH(ring.folded, draft.end);
}

/* No entry is overwritten before the checkpoint stands for it. */
FL_COLD static void make_room(uint64_t entry)
{
    fl_lock(FL_LOCK_CHECKPOINT);
    while (entry > ring.folded + FL_WORK_RING)
        fold_oldest();
    fl_unlock(FL_LOCK_CHECKPOINT);
}

FL_HOT uint64_t fl_work_add(struct fl_stored_work *work)
{
    uint64_t entry = FL_ADD(fl_header()->work_count, 1) + 1;
    struct fl_stored_work *slot = slot_of(entry, true);

    if (entry > FL_ACQUIRE(ring.folded) + FL_WORK_RING)
        make_room(entry);
    if (!fl_work_is_launch(work->type))
        FL_ADD(ring.others, 1);
    work->time = fl_now();
    work->lap = (uint8_t)((entry - 1) / FL_WORK_RING);
    if (slot) {
        fl_store_whole(slot, work, sizeof *work);
        __builtin_prefetch(slot + 2, 1);
    }
    return entry;
}

/* Only the thread that added an entry changes it. NULL if the ring has moved on. */
static struct fl_stored_work *own_slot(uint64_t entry, uint64_t *later)
{
    *later = fl_work_count() - entry;
    return *later < FL_WORK_RING ? slot_of(entry, false) : NULL;
}

FL_HOT void fl_work_close(uint64_t entry, bool refused)
{
    uint64_t later;
    struct fl_stored_work *slot = own_slot(entry, &later);

    if (refused)
        FL_ADD(ring.others, 1);
    if (!slot)
        return;
    FL_STORE(slot->overlap, (uint16_t)later);
    FL_PUBLISH(slot->flags,
               (FL_LOAD(slot->flags) & ~FL_WORK_OPEN) | (refused ? FL_WORK_REFUSED : 0));
}

void fl_work_met_fault(uint64_t entry)
{
    uint64_t later;
    struct fl_stored_work *slot = own_slot(entry, &later);

    if (slot)
        FL_STORE(slot->flags, FL_LOAD(slot->flags) | FL_WORK_MET_FAULT);
}

/* The earlier wait does not stand for this one if the last launch returned only after it. */
bool fl_work_repeats(const struct fl_stored_work *wait)
{
    uint64_t count = fl_work_count(), same_wait = 0;

    for (uint64_t entry = count; entry && count - entry < 32; entry--) {
        const struct fl_stored_work *slot = slot_of(entry, false);
        struct fl_stored_work earlier;

        if (!slot || !fl_copy_if_whole(&earlier, slot, sizeof earlier))
            return false;
        if (!fl_work_is_wait(earlier.type))
            return same_wait > entry + (fl_work_is_launch(earlier.type) ? earlier.overlap : 0);
        if (!same_wait && earlier.type == wait->type && earlier.queue == wait->queue &&
            earlier.event == wait->event && !earlier.overlap)
            same_wait = entry;
    }
    return same_wait;
}

uint64_t fl_work_submissions(void)
{
    uint64_t others = FL_LOAD(ring.others);

    return fl_work_count() - others;
}

FL_COLD static struct fl_waiting *make_waiting(void)
{
    fl_lock(FL_LOCK_STACKS);
    if (!ring.waiting)
        FL_PUBLISH(ring.waiting,
                   fl_writer_add(FL_LIST_WAITING, NULL, MAX_WAITING * sizeof *ring.waiting));
    fl_unlock(FL_LOCK_STACKS);
    return FL_ACQUIRE(ring.waiting);
}

struct fl_waiting *fl_waiting_begin(const struct fl_site *site)
{
    struct fl_waiting *entries = FL_ACQUIRE(ring.waiting) ?: make_waiting();

    for (size_t i = 0; entries && i < MAX_WAITING; i++) {
        uint64_t vacant = 0;

        if (FL_LOAD(entries[i].site.time) ||
            !__atomic_compare_exchange_n(&entries[i].site.time, &vacant, site->time, false,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        FL_STORE(entries[i].site.call, site->call);
        FL_STORE(entries[i].site.stack, site->stack);
        return &entries[i];
    }
    return NULL;
}

void fl_waiting_end(struct fl_waiting *waiting)
{
    if (waiting)
        FL_PUBLISH(waiting->site.time, 0);
}
