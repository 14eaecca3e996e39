/* Records a GPU fault, and prints its report. The caller holds FL_LOCK_REPORT. */
#ifndef FL_ANNOUNCE_FAULT_H
#define FL_ANNOUNCE_FAULT_H

#include "announce/scene.h"
#include "track/op.h"

/* `op` is the call that returned the error, or NULL if none has. `clue` and `faulted` may be NULL
 * too.
 */
void fl_announce_fault(struct fl_op *op, struct fl_fault *fault, struct fl_clue *clue,
                       const struct fl_faulted_launch *faulted);

/* For a fault that may be another process's: whether an argument of one of this process's launches
 * explains it. Unfinished launches count. A wait can succeed after a fault, so those that were
 * unfinished at the latest launch count too, if their memory was already unusable then.
 */
bool fl_fault_fits_work(struct fl_fault fault);

#endif
