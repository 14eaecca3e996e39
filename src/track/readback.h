/* Copies device memory to the host in the order of a program's queue. Nothing waits for a copy, no
 * hook sees it, and the driver is never asked about it: its own bytes tell when it has arrived.
 * All are thread-safe.
 */
#ifndef FL_TRACK_READBACK_H
#define FL_TRACK_READBACK_H

#include "track/op.h"

/* The least that fl_readback_send() can copy. */
#define FL_READBACK_MIN 4

/* How many of those bytes a copy on that device can surely read, without moving the memory.
 * Needs the tracker's lock.
 */
uint64_t fl_readback_reach(uint64_t address, uint64_t size, int device);

/* `to` is an aligned word of the driver's pinned_buffer(). Returns whether the copy is on its way.
 */
bool fl_readback_send(const struct fl_op *op, fl_ref queue, void *to, uint64_t from, size_t size);

/* Whether both ends of that copy have been written, and so all earlier work on its queue is done.
 */
bool fl_readback_has_arrived(const void *to, size_t size);

#endif
