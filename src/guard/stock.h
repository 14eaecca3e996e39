/* Guard mode's memory and addresses: the blocks in use, the budget, the quarantine, and memory
 * that is kept for later blocks because creating and mapping it are slow. All are thread-safe.
 */
#ifndef FL_GUARD_STOCK_H
#define FL_GUARD_STOCK_H

#include "guard/driver.h"

enum fl_supply {
    FL_SUPPLIED,
    FL_OVER_BUDGET,
    FL_REFUSED /* by the driver */
};

/* What is left of an earlier block. */
struct fl_readiness {
    bool is_mapped;
    bool has_pattern; /* in its slack */
};

/* Gives a block from malloc its physical memory and addresses, or else frees it. It is in use from
 * now on, before it is mapped, so that a peer who is let in meanwhile cannot miss it.
 */
enum fl_supply fl_stock_provide(struct fl_guarded *block, struct fl_readiness *ready);

/* Takes a block out of use; it must then linger, or be retired or reused. */
void fl_stock_withdraw(struct fl_guarded *block);

/* The same for a context that ends, as a list. A pool's blocks stay, and lose their context. */
struct fl_guarded *fl_stock_withdraw_all(const void *context);

/* Leaves a freed block mapped for work that may be running, and takes such a block back: of one
 * context, or with NULL of any.
 */
void fl_stock_linger(struct fl_guarded *block);
struct fl_guarded *fl_stock_lingerer(const void *context);
uint64_t fl_stock_lingering_size(void);

/* Unmaps a block and quarantines its addresses. `keep` vouches for its slack's pattern. */
void fl_stock_retire(struct fl_guarded *block, bool keep);

/* Leaves a block mapped for a later one. Its work must be over, and its pattern intact. */
void fl_stock_reuse(struct fl_guarded *block);

/* Calls `visit` for each block that a context has in use, with the stock's lock held. NULL stands
 * for every context.
 */
void fl_stock_each(const void *context, void (*visit)(const struct fl_guarded *block, void *data),
                   void *data);

/* Gives back the memory that is kept for later blocks. Returns whether there was any. */
bool fl_stock_trim(void);

/* Gives back what is left of a context that has no block in use. */
void fl_stock_clear(const void *context, bool with_quarantine);

/* For a driver that was unloaded: forgets its blocks without a call. */
void fl_stock_forget(const struct fl_guard_driver *driver);

#endif
