/* Queues, and what orders their work: waits of the host, and events. These append to the work ring.
 * What follows from it is worked out at a fault, and only the check for races does so sooner. All
 * are thread-safe, and finding a queue that is known takes no lock.
 */
#ifndef FL_TRACK_ORDER_H
#define FL_TRACK_ORDER_H

#include "process/process.h"
#include "track/op.h"
#include "track/task.h"
#include "writer/writer.h"

/* A vendor names each queue by a key of its choice. Here it is a reference to a struct fl_queue,
 * and 0 is unknown.
 */
fl_ref fl_queue_find(uint64_t key);

static inline uint64_t fl_queue_context(fl_ref queue)
{
    return queue ? ((const struct fl_queue *)fl_at(queue))->context : 0;
}

static inline bool fl_queue_is_in_order(fl_ref queue)
{
    return queue && !(((const struct fl_queue *)fl_at(queue))->flags & FL_QUEUE_UNORDERED);
}

/* For a new queue. The caller fills in the handle, context, device and flags. */
fl_ref fl_queue_begin(struct fl_op *op, uint64_t key, struct fl_queue queue);

/* A call that waits for the GPU, or asks whether it would have to. */
struct fl_wait {
    /* The caller's to fill in. */
    enum fl_work_type type; /* one for which fl_work_is_wait() holds */
    fl_ref queue;           /* for FL_WORK_WAIT_ALL, any in the context */
    uint64_t event;
    bool blocks; /* a report on a process that hangs shows it */

    uint64_t entries; /* in the work ring when it began */
    struct fl_waiting *waiting;
};

void fl_track_wait_begin(struct fl_op *op, struct fl_wait *wait);
void fl_track_wait_end(struct fl_op *op, const struct fl_wait *wait, bool finished);

/* For the types that are neither a launch nor a wait of the host. A signal covers the launches that
 * returned before its call began, so pass fl_work_count() from then as `entries`.
 */
void fl_track_order(const struct fl_op *op, enum fl_work_type type, fl_ref queue, uint64_t event,
                    uint64_t entries);

/* The same for a step that may order less than it says: it rules out findings, and no suspect. */
void fl_track_unsure_order(const struct fl_op *op, struct fl_step step, fl_ref queue);

/* For a call that may have waited for its queue, which likewise only rules out findings. */
void fl_track_unsure_wait(const struct fl_op *op, fl_ref queue);

static inline bool fl_checks_races(void)
{
    return fl_options()->races | fl_options()->host_races;
}

/* The rest is for the checks for races, and needs the tracker's lock. This one applies an entry,
 * counted as by fl_work_add().
 */
struct fl_point fl_order_apply(const struct fl_stored_work *stored, uint64_t entry);

/* Whether a launch may have to finish before the next command of a queue, or with 0 before the
 * host's. `type` is that command's, or 0 for one that follows all of its queue's work.
 */
bool fl_order_may_be_before(struct fl_point launch, fl_ref queue, unsigned type);

/* Whether the host may hold a queue's next command back, as a callback that is yet to run does. */
bool fl_order_may_wait_for_host(fl_ref queue);

/* After a fault, the program's waits and events fail, so no earlier work is in a race. */
void fl_order_note_fault(unsigned platform);

#endif
