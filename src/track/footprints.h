/* Roughly what memory each queue's unfinished launches touch. A launch that keeps clear of the
 * other queues' memory cannot race with them, and this tells so without a lookup.
 */
#ifndef FL_TRACK_FOOTPRINTS_H
#define FL_TRACK_FOOTPRINTS_H

#include "track/accesses.h"

/* For every launch, as it enters the order of work. The caller holds the tracker's lock. */
void fl_footprints_add(struct fl_point launch, const struct fl_accesses *accesses);

/* Makes the next two answer for this queue, whose launch has just been added. Likewise. */
void fl_footprints_select(fl_ref queue);

/* These need only FL_LOCK_TRACKER. The second is false if work that the selected queue does not
 * wait for may touch that memory. A size of 0 stands for the address alone.
 */
bool fl_footprints_is_selected(fl_ref queue);
bool fl_footprints_are_clear_of(uint64_t address, uint64_t size);

#endif
