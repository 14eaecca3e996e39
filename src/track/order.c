#include "track/order.h"

#include "process/memo.h"
#include "process/process.h"
#include "record/ordering.h"
#include "track/lock.h"
#include "writer/stacks.h"
#include "writer/work.h"
#include "writer/writer.h"

static struct fl_memo queues FL_PER_PROCESS;

/* Only the check for races keeps these up to date. They are under the tracker's lock. */
static struct fl_clocks clocks FL_PER_PROCESS;

/* The latest callback or unmodelled wait of each queue. With no room for one, any may be held. */
static struct {
    struct fl_point points[16];
    bool overflowed;
} host_waits FL_PER_PROCESS;

FL_HOT fl_ref fl_queue_find(uint64_t key)
{
    return fl_memo_get(&queues, key);
}

static bool are_alike(const struct fl_queue *a, const struct fl_queue *b)
{
    return a->handle == b->handle && a->context == b->context && a->device == b->device &&
           a->platform == b->platform && a->flags == b->flags && a->outer == b->outer;
}

/* Drivers reuse handles, so a program that makes queues without end needs few entries. */
fl_ref fl_queue_begin(struct fl_op *op, uint64_t key, struct fl_queue queue)
{
    uint64_t variant = fl_mix(fl_mix(key, queue.context), queue.flags + 1U);
    fl_ref ref = fl_memo_get(&queues, variant);

    queue.platform = op->platform->id;
    if (!ref || !are_alike(fl_at(ref), &queue)) {
        ref = fl_ref_of(fl_writer_add(FL_LIST_QUEUES, &queue, sizeof queue));
        fl_memo_set(&queues, variant, ref);
    } else {
        fl_track_order(op, FL_WORK_NEW_QUEUE, ref, 0, fl_work_count());
    }
    fl_memo_set(&queues, key, ref);
    return ref;
}

static struct fl_stored_work entry_of(const struct fl_op *op, enum fl_work_type type, fl_ref queue,
                                      uint64_t event, uint64_t entries)
{
    return (struct fl_stored_work){.queue = queue,
                                   .call = op->site.call,
                                   .event = event,
                                   .overlap =
                                       (uint16_t)fl_min(fl_work_count() - entries, UINT16_MAX),
                                   .type = (uint8_t)type};
}

static void add_host_wait(struct fl_point point)
{
    for (struct fl_point *wait = host_waits.points;
         wait < host_waits.points + FL_COUNT(host_waits.points); wait++) {
        if (!wait->scope || wait->scope == point.scope || fl_point_is_finished(*wait)) {
            *wait = point;
            return;
        }
    }
    host_waits.overflowed = true;
}

struct fl_point fl_order_apply(const struct fl_stored_work *stored, uint64_t entry)
{
    struct fl_record record = fl_writer_view();
    struct fl_work work = fl_work_decode(&record, stored);
    struct fl_point point;

    work.number = entry ? entry - 1 : 0;
    clocks.optimistic = true;
    point = fl_ordering_apply(&clocks, &work);
    if (point.scope && !fl_work_is_launch(work.type))
        add_host_wait(point);
    if (clocks.failed)
        fl_writer_gap();
    return point;
}

bool fl_order_may_be_before(struct fl_point launch, fl_ref queue, unsigned type)
{
    struct fl_record record = fl_writer_view();
    struct fl_work next =
        fl_work_decode(&record, &(struct fl_stored_work){.queue = queue, .type = (uint8_t)type});

    return fl_ordering_is_before(&clocks, launch, &next) || clocks.failed;
}

bool fl_order_may_wait_for_host(fl_ref queue)
{
    for (size_t i = 0; i < FL_COUNT(host_waits.points) && host_waits.points[i].scope; i++)
        if (!fl_point_is_finished(host_waits.points[i]) &&
            fl_order_may_be_before(host_waits.points[i], queue, 0))
            return true;
    return host_waits.overflowed;
}

void fl_order_note_fault(unsigned platform)
{
    fl_ordering_finish_all(&clocks, platform, fl_work_count());
}

/* An entry that is not worth its place in the ring still counts for the check for races. */
static void add(struct fl_stored_work *work, bool keep)
{
    uint64_t entry = keep ? fl_work_add(work) : fl_work_count();

    if (!fl_checks_races())
        return;
    fl_track_lock();
    fl_order_apply(work, entry);
    fl_track_unlock();
}

/* Before the first launch there is nothing to order, unless a wait is for later work. */
void fl_track_order(const struct fl_op *op, enum fl_work_type type, fl_ref queue, uint64_t event,
                    uint64_t entries)
{
    struct fl_stored_work work = entry_of(op, type, queue, event, entries);

    add(&work, entries || type == FL_WORK_UNMODELLED);
}

void fl_track_unsure_order(const struct fl_op *op, struct fl_step step, fl_ref queue)
{
    struct fl_stored_work work = entry_of(op, step.type, queue, step.event, fl_work_count());

    work.flags = FL_WORK_UNSURE;
    add(&work, true);
}

void fl_track_unsure_wait(const struct fl_op *op, fl_ref queue)
{
    struct fl_stored_work work = entry_of(op, FL_WORK_CALLBACK, queue, 0, fl_work_count());

    work.flags = FL_WORK_UNSURE | FL_WORK_BLOCKING;
    add(&work, true);
}

void fl_track_wait_begin(struct fl_op *op, struct fl_wait *wait)
{
    wait->entries = fl_work_count();
    wait->waiting = NULL;
    if (wait->blocks && wait->entries && fl_options()->launches)
        wait->waiting = fl_waiting_begin(
            op->site.time
                ? &op->site
                : &(struct fl_site){fl_now(), op->site.call, fl_stack_capture_hot(op->caller, 0)});
}

void fl_track_wait_end(struct fl_op *op, const struct fl_wait *wait, bool finished)
{
    struct fl_stored_work work = entry_of(op, wait->type, wait->queue, wait->event, wait->entries);

    fl_waiting_end(wait->waiting);
    op->waited = finished;
    /* A program that polls would otherwise push every launch out of the ring. */
    if (finished && wait->entries)
        add(&work, !fl_work_repeats(&work));
}
