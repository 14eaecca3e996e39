/* Frees in the order of a queue. The program does not wait for one, so its block stays mapped until
 * a later call finds that the queue has passed it. All are thread-safe.
 */
#ifndef FL_GUARD_DEFERRED_H
#define FL_GUARD_DEFERRED_H

#include "guard/driver.h"
#include "track/launch.h"
#include "track/release.h"

/* False if the driver refused; the block is then still in use. A raced one lingers afterwards. */
bool fl_deferred_add(struct fl_op *op, const struct fl_release *release, fl_ref queue, bool raced);

/* Unmaps or reuses the blocks whose frees have been passed. What it finds in their slack goes to
 * `op`. */
void fl_deferred_collect(struct fl_op *op);

/* The same, after a short wait for the frees that come before this launch, so that a stale pointer
 * faults in it. False if the queue has yet to reach them.
 */
bool fl_deferred_before_launch(struct fl_op *op, const struct fl_launch *launch);

/* The same after a long wait for them all. Returns whether there were any. */
bool fl_deferred_drain(struct fl_op *op);

/* How many blocks were not unmapped at their free, by FAULTLINE_GUARD_UNMAP. */
uint64_t fl_deferred_reused(void);

/* For a context whose work is over, and whose marks are gone. */
void fl_deferred_context_ends(const void *context);

/* For a driver that was unloaded: leaves its blocks to the stock, without a call. */
void fl_deferred_forget(const struct fl_guard_driver *driver);

#endif
