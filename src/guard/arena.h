/* Addresses for guarded blocks. A driver may search all of its reservations for each new one, and
 * the quarantine holds tens of thousands of blocks, so blocks of one size share a reservation: an
 * arena. Each has a slot there, with guards of its own. All are thread-safe.
 */
#ifndef FL_GUARD_ARENA_H
#define FL_GUARD_ARENA_H

#include "guard/driver.h"

static inline uint64_t fl_arena_slot_size(const struct fl_block_layout *layout)
{
    return layout->mapped_size + 2 * layout->granule;
}

/* Moves a block's layout, which counts from 0, into a vacant slot. */
bool fl_arena_enter(struct fl_guarded *block);

/* Lets a later block have the slot. The last to leave gives the reservation back. */
void fl_arena_leave(const struct fl_guarded *block);

/* The same without a call, for a driver that was unloaded. */
void fl_arena_abandon(const struct fl_guarded *block);

#endif
