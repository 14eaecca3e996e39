/* The checks for races, which all ask whether a use of memory is before what comes next: a free, a
 * launch on another queue, or the host's own access. All are thread-safe; call them with no lock
 * held.
 */
#ifndef FL_TRACK_RACE_H
#define FL_TRACK_RACE_H

#include "track/release.h"

/* Around the driver's call, for a launch that is in the work ring. The first enters it in the order
 * of work. `may_sample` says that copies before and after it on its queue would change nothing.
 */
void fl_race_launch_begin(struct fl_op *op, const struct fl_stored_work *work, bool may_sample);
void fl_race_launch_end(struct fl_op *op, bool launched);

/* For the end of any call, and of the process: adds the findings that have become known. */
void fl_race_collect(struct fl_op *op);

/* For a release that has begun, in the order of `queue`; or with 0 at once, so that only the host's
 * waits come before it. Returns whether there is a race, which becomes a finding of the call.
 */
bool fl_race_check(struct fl_op *op, const struct fl_release *release, fl_ref queue);

#endif
