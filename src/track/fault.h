/* Records a GPU fault, and prints its report. Thread-safe; call it with no lock of the tracker's.
 */
#ifndef FL_TRACK_FAULT_H
#define FL_TRACK_FAULT_H

#include "track/op.h"

/* `op` is the call that returned the error, or NULL if none has. */
void fl_track_fault(struct fl_op *op, struct fl_fault *fault);

#endif
