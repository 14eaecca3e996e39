/* How much of each queue's work is known to have finished. The ring tells that exactly, but it
 * forgets, so these keep a summary in each struct fl_queue. Whatever they lose for lack of room
 * counts as unfinished. All are thread-safe. Entries are counted as by fl_work_count().
 */
#ifndef FL_TRACK_SETTLED_H
#define FL_TRACK_SETTLED_H

#include "record/format.h"

static inline void fl_settled_launch(struct fl_queue *queue, uint64_t entry)
{
    if (FL_LOAD(queue->last_launch) <= FL_LOAD(queue->last_wait))
        FL_STORE(queue->first_launch, entry);
    FL_STORE(queue->last_launch, entry);
}

/* For an entry that is no launch. Its call began when the ring had had `entries`. */
void fl_settled_order(const struct fl_stored_work *work, uint64_t entries);

#endif
