/* Who holds each device's memory: sums by call site, kept as memory comes and goes. They also tell
 * who held it at the peak and at a failed allocation, neither of which costs a walk.
 * The caller holds the tracker's lock.
 */
#ifndef FL_WRITER_ACCOUNTS_H
#define FL_WRITER_ACCOUNTS_H

#include "record/format.h"

/* Memory begins or ends. New memory counts towards recovery from a failed allocation. */
void fl_account_add_range(const struct fl_slot *range);
void fl_account_remove_range(const struct fl_slot *range);
void fl_account_add_block(const struct fl_block *block);
void fl_account_remove_block(const struct fl_block *block);

/* It turns out to be a pool's, so its blocks count in its place. These set its flag. */
void fl_account_range_is_pooled(struct fl_slot *range);
void fl_account_block_is_pooled(struct fl_block *block);

/* `wanted` has the platform, device, kind and size, and the call as `born`. */
void fl_account_refused(const struct fl_slot *wanted, int result);
bool fl_accounts_have_refusals(void); /* that the program has not recovered from */

#endif
