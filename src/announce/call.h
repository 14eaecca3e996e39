/* Logs what a call has found, when it ends. Thread-safe; call these with no lock held. */
#ifndef FL_ANNOUNCE_CALL_H
#define FL_ANNOUNCE_CALL_H

#include "announce/announce.h"
#include "track/op.h"

/* Logs the findings that are new and not suppressed. `op` is the call that has recorded some, or
 * NULL. */
void fl_announce_findings(struct fl_op *op);

/* Until then it is not known whether it is suppressed. This alone needs FL_LOCK_REPORT. */
bool fl_finding_is_announced(const struct fl_stored_finding *finding);

fl_render fl_render_finding; /* of a struct fl_finding */

/* Reads the suppressions. For the layer's start. */
void fl_findings_start(void);

/* A memory call's line of the trace log. */
void fl_announce_call(const struct fl_op *op, int result);

#endif
