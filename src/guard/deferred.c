#include "guard/deferred.h"

#include "guard/slack.h"
#include "guard/stock.h"
#include "process/lock.h"
#include "process/memo.h"
#include "track/binding.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

/* Every wait is bounded, since a queue may be waiting for the program's next call. */
#define MILLISECOND UINT64_C(1000000)
#define SHORT_WAIT (50 * MILLISECOND)
#define LONG_WAIT (5000 * MILLISECOND)

/* So many frees are always unmapped. The former take the driver less than a second. */
#define FIRST_OF_PROCESS 8192
#define FIRST_OF_CODE 8

struct pending {
    struct pending *prev, *next;
    struct fl_guarded *block;
    void *mark;
    bool raced;
    bool stays_mapped; /* for a later block, so no launch needs to wait for it */
    struct fl_op op;   /* the free */
};

/* The frees on one queue, oldest first. It exists only while there are some. */
struct lane {
    struct lane *next;
    fl_ref queue;
    struct pending *frees;
    size_t unmaps; /* among those */
    bool overdue; /* a short wait was not enough for the oldest, so none is tried until it passes */
    bool unknown; /* the driver cannot tell at present, so waiting is useless */
};

static struct lane *lanes FL_PER_PROCESS; /* under FL_LOCK_GUARD_FREES */
static uint64_t count FL_PER_PROCESS;     /* of frees; read without the lock */
static uint64_t reused FL_PER_PROCESS;

static struct lane *find_lane(fl_ref queue)
{
    struct lane *lane;

    LL_SEARCH_SCALAR(lanes, lane, queue, queue);
    return lane;
}

/* Mapping is most of guard mode's cost, and a stale pointer nearly always shows the first time that
 * its code runs. A pair of stacks stands for the code.
 */
static bool may_stay_mapped(const struct pending *entry)
{
    static struct fl_memo frees FL_PER_PROCESS;
    static uint64_t total FL_PER_PROCESS;
    uint64_t pair = (uint64_t)entry->block->range.born.stack << 32 | entry->op.site.stack;
    uint32_t earlier;

    if (fl_options()->guard_unmap == 1 || !pair)
        return false;
    earlier = fl_memo_get(&frees, pair);
    fl_memo_set(&frees, pair, earlier + 1);
    return total++ >= FIRST_OF_PROCESS && earlier >= FIRST_OF_CODE &&
           earlier % fl_options()->guard_unmap;
}

static bool enqueue(struct pending *entry, fl_ref queue)
{
    struct lane *lane;

    fl_lock(FL_LOCK_GUARD_FREES);
    lane = find_lane(queue);
    if (!lane && (lane = calloc(1, sizeof *lane))) {
        lane->queue = queue;
        LL_PREPEND(lanes, lane);
    }
    if (lane) {
        entry->stays_mapped = may_stay_mapped(entry);
        lane->unmaps += !entry->stays_mapped;
        fl_stock_withdraw(entry->block);
        DL_APPEND(lane->frees, entry);
        FL_ADD(count, 1);
    }
    fl_unlock(FL_LOCK_GUARD_FREES);
    return lane;
}

bool fl_deferred_add(struct fl_op *op, const struct fl_release *release, fl_ref queue, bool raced)
{
    struct fl_guarded *block = fl_guarded_of(&release->before);
    struct pending *entry = queue ? malloc(sizeof *entry) : NULL;

    if (!entry)
        return false;
    *entry = (struct pending){.block = block, .raced = raced, .op = *op};
    if (block->driver->mark(op, (void *)fl_queue_context(queue), &entry->mark) == 0) {
        if (enqueue(entry, queue))
            return true;
        block->driver->drop_mark(entry->mark);
    }
    free(entry);
    return false;
}

static void dequeue(struct lane *lane, struct pending *entry)
{
    lane->unmaps -= !entry->stays_mapped;
    DL_DELETE(lane->frees, entry);
    FL_ADD(count, -1);
    free(entry);
}

static void drop_empty_lanes(void)
{
    for (struct lane **link = &lanes, *lane; (lane = *link);) {
        if (lane->frees) {
            link = &lane->next;
        } else {
            *link = lane->next;
            free(lane);
        }
    }
}

/* An overrun is the free's finding, and the current call announces it. */
static void complete(struct fl_op *op, struct pending *entry)
{
    struct fl_guarded *block = entry->block;
    bool is_intact;

    block->driver->drop_mark(entry->mark);
    block->raced = entry->raced;
    if (block->raced) {
        fl_stock_linger(block);
        return;
    }
    entry->op.has_findings = false;
    is_intact = fl_slack_check(&entry->op, block);
    op->has_findings |= entry->op.has_findings;
    if (is_intact && entry->stays_mapped) {
        FL_ADD(reused, 1);
        fl_stock_reuse(block);
    } else {
        fl_stock_retire(block, is_intact);
    }
}

static void advance(struct fl_op *op, struct lane *lane)
{
    for (struct pending *entry; (entry = lane->frees);) {
        enum fl_answer passed = entry->block->driver->passed(entry->mark);

        lane->unknown = passed == FL_UNSURE;
        if (passed != FL_YES)
            return;
        lane->overdue = false;
        complete(op, entry);
        dequeue(lane, entry);
    }
}

/* Returns whether frees are left that are worth a wait: on one queue, or with 0 on any. */
static bool collect(struct fl_op *op, fl_ref queue)
{
    bool left = false;

    if (!FL_LOAD(count))
        return false;
    fl_lock(FL_LOCK_GUARD_FREES);
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        advance(op, lane);
        left |= lane->frees && !lane->unknown && (!queue || (lane->queue == queue && lane->unmaps));
    }
    drop_empty_lanes();
    fl_unlock(FL_LOCK_GUARD_FREES);
    return left;
}

void fl_deferred_collect(struct fl_op *op)
{
    collect(op, 0);
}

/* Returns false if the time ran out. */
static bool await(struct fl_op *op, fl_ref queue, uint64_t patience)
{
    for (uint64_t began = fl_now(); collect(op, queue);) {
        uint64_t waited = fl_now() - began;

        if (waited >= patience)
            return false;
        if (waited < MILLISECOND)
            sched_yield();
        else
            usleep(50);
    }
    return true;
}

/* These blocks have left the live map, though their queue has yet to reach their frees. */
static void offer_pending(struct fl_binding *binding, const void *data)
{
    const struct lane *lane = data;

    for (const struct pending *entry = lane->frees; entry; entry = entry->next)
        fl_binding_offer(binding, &(struct fl_owner){.serial = 1,
                                                     .base = entry->block->layout.base,
                                                     .size = entry->block->layout.size});
}

/* A launch that was given such a block faults only once it is unmapped, which is worth a wait. */
static uint64_t patience_for(const struct fl_launch *launch)
{
    struct fl_saved_arguments *arguments = fl_arguments_copy(&launch->task.arguments);
    struct fl_binder binder = {arguments, .lookup = offer_pending};
    const struct lane *lane;
    uint64_t patience;

    fl_lock(FL_LOCK_GUARD_FREES);
    binder.data = lane = find_lane(launch->queue);
    patience = lane && lane->overdue ? 0 : SHORT_WAIT;
    for (const struct fl_binding *binding; lane && (binding = fl_bind_next(&binder));)
        if (fl_binding_is_live(binding) && fl_binding_is_certain(binding))
            patience = LONG_WAIT;
    fl_unlock(FL_LOCK_GUARD_FREES);
    free(arguments);
    return patience;
}

bool fl_deferred_before_launch(struct fl_op *op, const struct fl_launch *launch)
{
    struct lane *lane;

    if (!launch->queue || !collect(op, launch->queue) ||
        await(op, launch->queue, patience_for(launch)))
        return true;
    fl_lock(FL_LOCK_GUARD_FREES);
    lane = find_lane(launch->queue);
    if (lane)
        lane->overdue = true;
    fl_unlock(FL_LOCK_GUARD_FREES);
    return false;
}

bool fl_deferred_drain(struct fl_op *op)
{
    uint64_t before = FL_LOAD(count);

    await(op, 0, LONG_WAIT);
    return FL_LOAD(count) < before;
}

uint64_t fl_deferred_reused(void)
{
    return FL_LOAD(reused);
}

void fl_deferred_context_ends(const void *context)
{
    struct pending *entry, *next;

    fl_lock(FL_LOCK_GUARD_FREES);
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        DL_FOREACH_SAFE (lane->frees, entry, next) {
            if (fl_queue_context(lane->queue) == (uintptr_t)context) {
                fl_stock_retire(entry->block, false);
                dequeue(lane, entry);
            } else if (entry->block->context == context) {
                entry->block->context = NULL;
            }
        }
    }
    drop_empty_lanes();
    fl_unlock(FL_LOCK_GUARD_FREES);
}

void fl_deferred_forget(const struct fl_guard_driver *driver)
{
    struct pending *entry, *next;

    fl_lock(FL_LOCK_GUARD_FREES);
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        DL_FOREACH_SAFE (lane->frees, entry, next) {
            if (entry->block->driver == driver) {
                fl_stock_linger(entry->block);
                dequeue(lane, entry);
            }
        }
    }
    drop_empty_lanes();
    fl_unlock(FL_LOCK_GUARD_FREES);
}
