/* The orderly ends of a program: exit, quick_exit, _exit and exec. All are thread-safe, and do
 * nothing in a vfork child.
 */
#ifndef FL_INTERCEPT_ENDING_H
#define FL_INTERCEPT_ENDING_H

#include "base/util.h"

/* Has the last checks run at an exit. Call it once a driver has set itself up: exit handlers run
 * in reverse order, so ours then runs before the driver's own teardown.
 */
void fl_ending_watch(void);

/* Runs the last checks, and reports a lack of memory, for an end that runs no exit handlers. Safe
 * in a signal handler, where it does nothing.
 */
void fl_ending_now(void);

/* Looks for overruns of the guarded blocks that are live, as an end does. Needs fl_thread_enter. */
void fl_check_guards(const char *call);

#endif
