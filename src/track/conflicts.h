/* The check for missing waits: two launches touch the same memory, one of them writes, and neither
 * is before the other. What a kernel does may be known only later, so a conflict can wait for that.
 */
#ifndef FL_TRACK_CONFLICTS_H
#define FL_TRACK_CONFLICTS_H

#include "track/accesses.h"
#include "track/op.h"

struct fl_conflict;

/* For a queue that the program has just asked for. Without the lock. */
void fl_conflicts_note_queue(struct fl_op *op, fl_ref queue);

/* Likewise for a capture that it begins. */
void fl_conflicts_note_capture(struct fl_op *op);

/* Compares an access with the earlier uses of its memory, before its launch enters the order of
 * work as `entry`. Appends to a list, which starts as NULL. The caller holds the tracker's lock.
 */
void fl_conflicts_find(const struct fl_access *access, uint64_t entry, struct fl_conflict **list);

/* Takes the list over, and keeps it if the driver has accepted the launch. Likewise. */
void fl_conflicts_keep(struct fl_conflict *list, bool launched);

/* Those that have turned out to be races become findings of the call. Without the lock. */
void fl_conflicts_report(struct fl_op *op);

#endif
